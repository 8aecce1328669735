// coldlap's runner. One process is one lap, as docs/lap-protocol.md describes.

#include <exception>

#include "failure.h"
#include "lap.h"
#include "order.h"
#include "system.h"

namespace coldlap {
namespace {

constexpr double kShortestTurnS = 0.01;
constexpr int kMostIterationsInATurn = 100;

void run_alone(const Order& order) {
  Lap lap(order);
  lap.warm_up();
  lap.run_alone();
  lap.report();
}

void take_one_turn(Lap& lap) {
  const int64_t start_ns = now_ns();
  for (int count = 0; count < kMostIterationsInATurn; ++count) {
    lap.run_timed_with_queue();
    if (has_elapsed(kShortestTurnS, start_ns)) {
      return;
    }
  }
}

void run_in_turns(const Order& order) {
  const Ring ring(order);
  require(order.first || ring.wait() != Ring::kStop, "the turns ended before this lap began");
  Lap lap(order);
  lap.warm_up();
  ring.pass(Ring::kMore);
  for (char token = ring.wait(); token != Ring::kStop; token = ring.wait()) {
    if (order.first && token == Ring::kGo && lap.has_enough()) {
      break;
    }
    take_one_turn(lap);
    const bool wants_more = !order.first && (token == Ring::kMore || !lap.has_enough());
    ring.pass(wants_more ? Ring::kMore : Ring::kGo);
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
