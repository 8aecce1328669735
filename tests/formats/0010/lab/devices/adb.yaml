description: Whatever Android phones are plugged in. It needs no root.
kind: adb
clocks: free # Works on every phone. For steadier numbers, see "Clocks" in docs/phones.md.
