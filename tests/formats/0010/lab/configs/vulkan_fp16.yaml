description: The GPU through Vulkan, in float16
recipe: vulkan
settings:
  force_fp16: true
backend: VulkanBackend
min_sqnr_db: 20
