<?xml version="1.0"?>
<PhoronixTestSuite>
  <ResultsParser>
    <OutputTemplate>total images/sec: #_RESULT_#</OutputTemplate>
  </ResultsParser>
</PhoronixTestSuite>
