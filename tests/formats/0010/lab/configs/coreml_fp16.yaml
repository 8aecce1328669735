description: Core ML for iOS 17, in float16
recipe: coreml
backend: CoreMLBackend
platforms: [ios]
toolchain: coremltools
min_sqnr_db: 20
