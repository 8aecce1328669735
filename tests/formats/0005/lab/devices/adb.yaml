description: Whatever Android phones are plugged in. It needs no root.
kind: adb
clocks: fixed # Android's fixed performance mode. Before Android 11, write `free`.
