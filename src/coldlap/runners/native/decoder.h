// Greedy generation from token ids, which never stops at an end-of-text token.

#pragma once

#include <algorithm>
#include <numeric>
#include <string>
#include <vector>

#include "failure.h"
#include "program.h"

namespace coldlap {

template <typename T>
int64_t largest_of_last_row(const executorch::aten::Tensor& logits) {
  const T* const end = logits.const_data_ptr<T>() + logits.numel();
  const T* const row = end - logits.size(logits.dim() - 1);
  return std::max_element(row, end, [](float a, float b) { return a < b; }) - row;
}

class Decoder {
 public:
  Decoder(Program& program, const Order& order)
      : method_(program.method()),
        has_cache_(method_.inputs_size() == 2),
        depth_(order.context_tokens) {
    const std::vector<Value> inputs = zeros_for(method_);
    require((inputs.size() == 1 || (has_cache_ && inputs[1].is_tensor)) &&
                inputs[0].sizes.size() == 2 &&
                (inputs[0].type == ScalarType::Long || inputs[0].type == ScalarType::Int),
            "this is not a language model, as it does not take tokens and a position. "
            "Leave the tokenizer out");
    token_type_ = inputs[0].type;
    chunk_ = static_cast<size_t>(inputs[0].sizes[1]);
    takes_every_position_ = has_cache_ && inputs[1].bytes.size() > sizeof(int64_t);
    size_t context = has_cache_ ? program.constant("get_max_context_len") : chunk_;
    context = context > 0 ? context : program.constant("get_max_seq_len");
    const size_t given = depth_ + order.prompt_tokens;
    require(context == 0 || given + order.new_tokens <= context,
            std::to_string(given) + " prompt tokens and " + std::to_string(order.new_tokens) +
                " new ones do not fit the model's context of " + std::to_string(context) +
                ". Lower prompt_tokens or new_tokens with --set");
    for (size_t index = 0; index < given; ++index) {
      prompt_.push_back(static_cast<int64_t>(1 + (index % 100)));
    }
  }

  // Puts the tokens before the prompt into the cache.
  void fill_cache() {
    if (has_cache_ && depth_ > 0) {
      feed_start(depth_);
    }
  }

  // Starts afresh from the prompt, and adds the first new token.
  void prefill() {
    tokens_ = prompt_;
    feed_from(has_cache_ ? depth_ : 0);
  }

  // It writes the same to the cache as was there.
  void feed_first_chunk() { feed_start(std::min(chunk_, prompt_.size() - depth_)); }

  void decode() { feed_from(has_cache_ ? tokens_.size() - 1 : 0); }

 private:
  void feed_start(size_t count) {
    tokens_ = prompt_;
    tokens_.resize(count);
    feed_from(0);
  }

  void feed_from(size_t start) {
    for (size_t at = start; at < tokens_.size(); at += chunk_) {
      const auto count = static_cast<int32_t>(std::min(chunk_, tokens_.size() - at));
      const auto first = tokens_.begin() + static_cast<ptrdiff_t>(at);
      chunk_tensor_ = executorch::extension::make_tensor_ptr(
          {1, count}, std::vector<int64_t>(first, first + count), {}, {}, token_type_);
      check(method_.set_input(*chunk_tensor_, 0));
      if (has_cache_) {
        std::vector<int64_t> positions(takes_every_position_ ? static_cast<size_t>(count) : 1);
        std::iota(positions.begin(), positions.end(), static_cast<int64_t>(at));
        position_tensor_ = executorch::extension::make_tensor_ptr(std::move(positions));
        check(method_.set_input(*position_tensor_, 1));
      }
      check(method_.execute());
    }
    tokens_.push_back(likeliest_token());
  }

  int64_t likeliest_token() {
    const executorch::aten::Tensor& logits = method_.get_output(0).toTensor();
    switch (logits.scalar_type()) {
      case ScalarType::Float:
        return largest_of_last_row<float>(logits);
      case ScalarType::Half:
        return largest_of_last_row<executorch::aten::Half>(logits);
      case ScalarType::BFloat16:
        return largest_of_last_row<executorch::aten::BFloat16>(logits);
      default:
        throw std::runtime_error("its first output is not logits of 16 or 32-bit floats");
    }
  }

  Method& method_;
  bool has_cache_;
  size_t depth_;
  bool takes_every_position_ = false;
  ScalarType token_type_ = ScalarType::Long;
  size_t chunk_ = 0;
  std::vector<int64_t> prompt_;
  std::vector<int64_t> tokens_;
  TensorPtr chunk_tensor_;
  TensorPtr position_tensor_;
};

}  // namespace coldlap
