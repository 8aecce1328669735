// coldlap's runner. One process is one lap, as docs/lap-protocol.md describes.

#include <exception>
#include <random>

#include "failure.h"
#include "lap.h"
#include "order.h"
#include "system.h"

namespace coldlap {
namespace {

constexpr int64_t kSlowIterationNs = 20'000'000;
constexpr double kShortestTurnS = 0.002;
constexpr int kMostIterationsInATurn = 100;

void run_alone(const Order& order) {
  Lap lap(order);
  lap.warm_up();
  while (!lap.has_enough()) {
    lap.run_timed();
  }
  lap.report();
}

void take_one_turn(Lap& lap, std::minstd_rand& random) {
  // The other laps have emptied the caches, which only a short iteration notices.
  if (lap.latest_ns() <= kSlowIterationNs) {
    lap.run_untimed();
  }
  // At random, so that no lap falls into step with anything periodic on the device.
  const int least = std::uniform_int_distribution(1, 3)(random);
  const int64_t start_ns = now_ns();
  for (int count = 0;
       count < least || (count < kMostIterationsInATurn && !has_elapsed(kShortestTurnS, start_ns));
       ++count) {
    lap.run_timed_with_queue();
  }
}

void run_in_turns(const Order& order) {
  const Ring ring(order);
  std::minstd_rand random(static_cast<uint32_t>(now_ns()));
  require(order.first || ring.wait() == Ring::kGo, "the turns ended before this lap began");
  Lap lap(order);
  lap.warm_up();
  ring.pass(Ring::kGo);
  while (ring.wait() == Ring::kGo && !(order.first && lap.has_enough())) {
    take_one_turn(lap, random);
    ring.pass(Ring::kGo);
  }
  ring.pass(Ring::kStop);
  require(!order.first || ring.wait() == Ring::kStop, "the turns did not end");
  lap.report();
}

}  // namespace
}  // namespace coldlap

int main(int argc, char** argv) {
  try {
    coldlap::catch_failures();
    const coldlap::Order order = coldlap::read_order({argv + 1, argv + argc});
    (order.wait.empty() ? coldlap::run_alone : coldlap::run_in_turns)(order);
  } catch (const std::exception& error) {
    coldlap::exit_with_error(coldlap::escaped(error.what()).c_str());
  }
}
