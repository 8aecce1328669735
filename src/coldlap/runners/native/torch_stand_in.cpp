// What ExecuTorch's language kernels get in place of torch. This is no part of the runner.
//
// Their library also registers its operators with torch's dispatcher while it loads, which no lap
// uses. runtimes/sdk.py points each symbol that it takes from torch at one of these.

#include <array>
#include <cstdio>
#include <cstdlib>

// As much of a c10::FunctionSchema as its destructor reads: two strings and two vectors.
struct Schema {
  std::array<char, 112> bytes{};
};

extern "C" {

alignas(64) std::array<char, 1024> coldlap_zeros{};

void* coldlap_do_nothing(void* self) { return self; }

Schema coldlap_empty_schema() { return {}; }

[[noreturn]] void coldlap_never_called() {
  std::fputs("The language kernels called torch, which a device does not have.\n", stderr);
  std::abort();
}
}
