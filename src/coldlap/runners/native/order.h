// The order of the lap protocol, read from the command line.

#pragma once

#include <map>
#include <sstream>
#include <string>
#include <variant>
#include <vector>

#include "failure.h"

namespace coldlap {

struct Order {
  std::string program;
  std::vector<std::string> data;
  std::string method = "forward";
  std::string inputs;
  std::string load_mode = "file";
  std::string kernels;
  size_t threads = 1;
  size_t warmup = 1;
  double warmup_s = 0;
  size_t iterations = 1;
  double seconds = 0;
  double window_s = 0;
  std::string heat;
  size_t context_tokens = 0;
  size_t prompt_tokens = 0;
  size_t new_tokens = 0;
  std::string outputs;
  std::string etdump;
  std::string wait;
  std::string pass;
  bool first = false;
};

inline bool parse(const std::string& text, std::string* field) {
  *field = text;
  return true;
}

inline bool parse(const std::string& text, std::vector<std::string>* field) {
  field->push_back(text);
  return true;
}

template <typename Number>
bool parse(const std::string& text, Number* field) {
  std::istringstream stream(text);
  return stream.peek() != '-' && stream >> *field && stream.eof();
}

inline Order read_order(const std::vector<std::string>& words) {
  Order order;
  using Field = std::variant<std::string*, std::vector<std::string>*, size_t*, double*>;
  const std::map<std::string, Field> fields = {
      {"--program", &order.program},
      {"--data", &order.data},
      {"--method", &order.method},
      {"--inputs", &order.inputs},
      {"--load-mode", &order.load_mode},
      {"--kernels", &order.kernels},
      {"--threads", &order.threads},
      {"--warmup", &order.warmup},
      {"--warmup-s", &order.warmup_s},
      {"--iterations", &order.iterations},
      {"--seconds", &order.seconds},
      {"--window-s", &order.window_s},
      {"--heat", &order.heat},
      {"--context-tokens", &order.context_tokens},
      {"--prompt-tokens", &order.prompt_tokens},
      {"--new-tokens", &order.new_tokens},
      {"--outputs", &order.outputs},
      {"--etdump", &order.etdump},
      {"--wait", &order.wait},
      {"--pass", &order.pass},
  };
  for (auto word = words.begin(); word != words.end(); ++word) {
    const std::string& flag = *word;
    if (flag == "--first") {
      order.first = true;
      continue;
    }
    require(fields.count(flag) > 0, "the flag " + flag + " is unknown");
    require(++word != words.end(), flag + " needs a value");
    require(std::visit([&](auto* field) { return parse(*word, field); }, fields.at(flag)),
            flag + " needs a number that is not negative");
  }
  require(!order.program.empty(), "--program is missing");
  require(order.threads > 0 && order.iterations > 0, "--threads and --iterations must be above 0");
  require(order.wait.empty() == order.pass.empty(), "--wait and --pass go together");
  require((order.prompt_tokens > 0) == (order.new_tokens > 0),
          "--prompt-tokens and --new-tokens go together");
  return order;
}

}  // namespace coldlap
