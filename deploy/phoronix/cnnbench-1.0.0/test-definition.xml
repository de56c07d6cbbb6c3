<?xml version="1.0"?>
<PhoronixTestSuite>
  <TestInformation>
    <Title>cnnbench</Title>
    <Description>Trains or runs an image classifier on synthetic data, as tf_cnn_benchmarks does. cnnbench must be installed first.</Description>
    <ResultScale>images/sec</ResultScale>
    <Proportion>HIB</Proportion>
    <TimesToRun>3</TimesToRun>
  </TestInformation>
  <TestProfile>
    <Version>1.0.0</Version>
    <SupportedPlatforms>Linux</SupportedPlatforms>
    <SoftwareType>Scientific</SoftwareType>
    <TestType>System</TestType>
    <License>Free</License>
    <Status>Unverified</Status>
    <InternalTags>SMP, Machine Learning</InternalTags>
    <Maintainer>The cnnbench project</Maintainer>
  </TestProfile>
  <TestSettings>
    <Default>
      <Arguments>--num_batches=30</Arguments>
    </Default>
    <Option>
      <DisplayName>Device</DisplayName>
      <Identifier>device</Identifier>
      <ArgumentPrefix>--device=</ArgumentPrefix>
      <Menu>
        <Entry><Name>CPU</Name><Value>cpu</Value></Entry>
        <Entry><Name>NVIDIA GPU</Name><Value>gpu</Value></Entry>
      </Menu>
    </Option>
    <Option>
      <DisplayName>Model</DisplayName>
      <Identifier>model</Identifier>
      <ArgumentPrefix>--model=</ArgumentPrefix>
      <Menu>
        <Entry><Name>ResNet-50</Name><Value>resnet50</Value></Entry>
        <Entry><Name>VGG-16</Name><Value>vgg16</Value></Entry>
        <Entry><Name>AlexNet</Name><Value>alexnet</Value></Entry>
        <Entry><Name>GoogLeNet</Name><Value>googlenet</Value></Entry>
        <Entry><Name>EfficientNet-B0</Name><Value>efficientnet_b0</Value></Entry>
      </Menu>
    </Option>
    <Option>
      <DisplayName>Batch Size</DisplayName>
      <Identifier>batch-size</Identifier>
      <ArgumentPrefix>--batch_size=</ArgumentPrefix>
      <Menu>
        <Entry><Name>16</Name><Value>16</Value></Entry>
        <Entry><Name>32</Name><Value>32</Value></Entry>
        <Entry><Name>64</Name><Value>64</Value></Entry>
        <Entry><Name>256</Name><Value>256</Value></Entry>
      </Menu>
    </Option>
    <Option>
      <DisplayName>Mode</DisplayName>
      <Identifier>mode</Identifier>
      <ArgumentPrefix>--forward_only=</ArgumentPrefix>
      <Menu>
        <Entry><Name>Training</Name><Value>false</Value></Entry>
        <Entry><Name>Inference</Name><Value>true</Value></Entry>
      </Menu>
    </Option>
  </TestSettings>
</PhoronixTestSuite>
