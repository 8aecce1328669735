// The least that times a program: PROGRAM WARMUP ITERATIONS. Prints each iteration in nanoseconds.

#include <executorch/extension/module/module.h>
#include <executorch/extension/tensor/tensor.h>

#include <chrono>
#include <cstdio>
#include <string>
#include <vector>

namespace executorch::extension::threadpool {
class ThreadPool {
 public:
  bool _unsafe_reset_threadpool(uint32_t threads);
};
ThreadPool* get_threadpool();
}  // namespace executorch::extension::threadpool

int main(int /*argc*/, char** argv) {
  namespace extension = executorch::extension;
  extension::threadpool::get_threadpool()->_unsafe_reset_threadpool(1);
  extension::Module module(argv[1]);
  auto* const method = module.method("forward").get();
  const auto sizes = method->method_meta().input_tensor_meta(0)->sizes();
  const auto input = extension::zeros({sizes.begin(), sizes.end()});
  std::vector<long> times_ns;
  for (int run = -std::stoi(argv[2]); run < std::stoi(argv[3]); ++run) {
    const bool is_set = method->set_input(*input, 0) == executorch::runtime::Error::Ok;
    const auto start = std::chrono::steady_clock::now();
    if (!is_set || method->execute() != executorch::runtime::Error::Ok) {
      return 1;
    }
    const std::chrono::nanoseconds time = std::chrono::steady_clock::now() - start;
    if (run >= 0) {
      times_ns.push_back(time.count());
    }
  }
  for (const long time_ns : times_ns) {
    std::printf("%ld\n", time_ns);
  }
}
