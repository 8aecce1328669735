# Needs a Mac with Xcode and a signing identity. See docs/iphone.md.
kind: iphone
description: The iPhone 15s that are attached to this Mac
model: iPhone 15
memory_gb: 6
signing_identity: Apple Development
cooldown:
  max_c: 33
  blind_rest_s: 60
