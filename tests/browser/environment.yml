name: cnnbench-browser
channels:
  - conda-forge
  - nodefaults
dependencies:
  - firefox
  - geckodriver
  - gtk3
  - alsa-lib
  - fonts-conda-forge
  - selenium
  - pytest
