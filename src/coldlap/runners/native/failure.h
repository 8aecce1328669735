// Reports a failure with its whole cause: the step, and what ExecuTorch logged during it.

#pragma once

#include <executorch/runtime/core/error.h>
#include <executorch/runtime/core/result.h>
#include <executorch/runtime/platform/platform.h>
#include <executorch/runtime/platform/runtime.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <mutex>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace coldlap {

// Plain buffers, since a signal handler reads them.
inline std::array<char, 200> current_step{"Starting"};
inline volatile long current_run = 0;
inline std::array<char, 4096> logged_errors{};

// Names the step that a failure from now on belongs to, or the method and its run from 1 on.
inline void begin_step(const char* step, long run = 0) {
  std::strncpy(current_step.data(), step, current_step.size() - 1);
  current_run = run;
  logged_errors[0] = '\0';
}

// Text that may stand between the quotes of a JSON string.
inline std::string escaped(std::string_view text) {
  std::string result;
  for (const char each : text) {
    if (each == '"' || each == '\\') {
      result += '\\';
    }
    result += static_cast<unsigned char>(each) < ' ' ? ' ' : each;
  }
  return result;
}

[[noreturn]] inline void exit_with_error(const char* escaped_cause) {
  static std::array<char, 40> run{};
  static std::array<char, 2 * logged_errors.size()> line{};
  if (current_run > 0) {
    std::snprintf(run.data(), run.size(), "Run %ld of ", current_run);
  }
  std::snprintf(line.data(), line.size(),
                "\ncoldlap-lap {\"error\": \"%s%s failed: %.2000s.%s%s\"}\n", run.data(),
                current_step.data(), escaped_cause,
                logged_errors[0] != '\0' ? " ExecuTorch logged:" : "", logged_errors.data());
  [[maybe_unused]] const auto written = write(STDOUT_FILENO, line.data(), std::strlen(line.data()));
  _exit(1);
}

inline void keep_log_message(et_timestamp_t /*time*/, et_pal_log_level_t level,
                             const char* /*file*/, const char* /*function*/, size_t /*line*/,
                             const char* message, size_t length) {
  static std::mutex mutex;
  const std::string_view text(message, length);
  // A missing or failed kernel is followed by the types of its arguments, one on each line.
  const bool is_noise = text.size() < 3 || text.find("| dim order") != std::string_view::npos ||
                        text.find(" with type id ") != std::string_view::npos;
  if ((level != kError && level != kFatal) || is_noise) {
    return;
  }
  const std::scoped_lock lock(mutex);
  const size_t used = std::strlen(logged_errors.data());
  const std::string entry = (used > 0 ? "; " : " ") + escaped(text);
  if (used + entry.size() < logged_errors.size()) {
    std::memcpy(&logged_errors[used], entry.c_str(), entry.size() + 1);
  }
}

inline void report_crash(int signal) {
  switch (signal) {
    case SIGSEGV:
      exit_with_error("the runtime crashed with SIGSEGV");
    case SIGBUS:
      exit_with_error("the runtime crashed with SIGBUS");
    case SIGFPE:
      exit_with_error("the runtime crashed with SIGFPE");
    case SIGILL:
      exit_with_error("the runtime used an instruction that this CPU lacks");
    default:
      exit_with_error("the runtime aborted");
  }
}

inline void catch_failures() {
  executorch::runtime::runtime_init();
  executorch::runtime::register_pal(
      executorch::runtime::PalImpl::create(keep_log_message, __FILE__));
  for (const int each : {SIGABRT, SIGSEGV, SIGBUS, SIGFPE, SIGILL}) {
    std::signal(each, report_crash);
  }
  std::signal(SIGPIPE, SIG_IGN);
}

inline void require(bool holds, const std::string& otherwise) {
  if (!holds) {
    throw std::runtime_error(otherwise);
  }
}

inline void check(executorch::runtime::Error error) {
  if (error != executorch::runtime::Error::Ok) {
    throw std::runtime_error(executorch::runtime::to_string(error));
  }
}

template <typename T>
T checked(executorch::runtime::Result<T> result) {
  check(result.error());
  return std::move(result.get());
}

}  // namespace coldlap
