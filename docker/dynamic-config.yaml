# The server does not start without this file.
history.transferProcessorMaxPollRPS:
  # The default of 20 makes each activity in a sequence wait about 100 ms.
  - value: 1000
frontend.enableServerVersionCheck:
  - value: false
