name: cnnbench-browser
channels:
  - conda-forge
  - nodefaults
dependencies:
  - firefox
  - geckodriver
  # What Firefox would otherwise take from the system.
  - alsa-lib
  - dbus
  - fonts-conda-forge
  - gtk3
  - selenium
  - pytest
