// A program with one method loaded, and that method's inputs.

#pragma once

#include <executorch/extension/module/module.h>
#include <executorch/extension/tensor/tensor.h>

#include <algorithm>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "failure.h"
#include "order.h"
#include "values.h"

// Module::method and Method::get_input are deprecated in favour of Module::execute, which would put
// the copying of inputs and outputs inside the timing.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace coldlap {

using executorch::extension::Module;
using executorch::extension::TensorPtr;
using executorch::runtime::EventTracer;
using executorch::runtime::Method;
using executorch::runtime::Tag;
using executorch::runtime::TensorInfo;

inline Module::LoadMode load_mode_named(const std::string& name) {
  const std::map<std::string, Module::LoadMode> modes = {
      {"file", Module::LoadMode::File},
      {"mmap", Module::LoadMode::Mmap},
      // With its errors ignored, a lock that the system refuses would be measured as mmap.
      {"mlock", Module::LoadMode::MmapUseMlock},
  };
  require(modes.count(name) > 0, "--load-mode must be file, mmap or mlock");
  return modes.at(name);
}

class Program {
 public:
  Program(const Order& order, std::unique_ptr<EventTracer> tracer)
      : module_(order.program, order.data, load_mode_named(order.load_mode), std::move(tracer)) {
    require(checked(module_.method_names()).count(order.method) > 0,
            "it has no method " + order.method);
    method_ = checked(module_.method(order.method));
    provide_output_memory();
  }

  Method& method() { return *method_; }

  std::vector<EValue> outputs() {
    std::vector<EValue> values(method_->outputs_size());
    check(method_->get_outputs(values.data(), values.size()));
    return values;
  }

  // What a language model says of itself, such as get_max_context_len. 0 if it does not.
  size_t constant(const std::string& name) {
    const bool is_stated = checked(module_.method_names()).count(name) > 0;
    return is_stated ? static_cast<size_t>(checked(module_.get(name)).toInt()) : 0;
  }

 private:
  // An export may leave the memory of its outputs to the caller.
  void provide_output_memory() {
    const std::vector<EValue> values = outputs();
    for (size_t index = 0; index < values.size(); ++index) {
      if (values[index].isTensor() && values[index].toTensor().const_data_ptr() == nullptr) {
        const size_t length = checked(method_->method_meta().output_tensor_meta(index)).nbytes();
        auto& memory = output_memory_.emplace_back(length + 1);
        check(method_->set_output_data_ptr(memory.data(), length, index));
      }
    }
  }

  Module module_;
  Method* method_ = nullptr;
  std::vector<std::vector<char>> output_memory_;
};

// Zeros at the largest shape, which are valid even as indices, and the numbers that were traced.
inline std::vector<Value> zeros_for(Method& method) {
  std::vector<Value> values(method.inputs_size());
  for (size_t index = 0; index < values.size(); ++index) {
    Value& value = values[index];
    value.is_tensor = checked(method.method_meta().input_tag(index)) == Tag::Tensor;
    if (value.is_tensor) {
      const TensorInfo info = checked(method.method_meta().input_tensor_meta(index));
      value.type = info.scalar_type();
      value.sizes.assign(info.sizes().begin(), info.sizes().end());
      value.bytes.resize(info.nbytes());
    }
  }
  return values;
}

class Inputs {
 public:
  Inputs(Method& method, std::vector<Value> values) : method_(method), values_(std::move(values)) {
    require(values_.size() == method.inputs_size(),
            "the method takes " + std::to_string(method.inputs_size()) + " inputs, not " +
                std::to_string(values_.size()));
    for (size_t index = 0; index < values_.size(); ++index) {
      inputs_.push_back(input_at(index));
    }
  }

  // Before each run, since a program may reuse or change the memory of its inputs.
  void set() {
    for (size_t index = 0; index < inputs_.size(); ++index) {
      Input& input = inputs_[index];
      std::copy_n(values_[index].bytes.begin(), input.lent.size(), input.lent.begin());
      check(method_.set_input(input.value, index));
    }
  }

 private:
  struct Input {
    EValue value;
    TensorPtr tensor;
    std::vector<char> lent;  // A copy, for a program that works in its caller's memory.
  };

  Input input_at(size_t index) {
    Value& value = values_[index];
    if (!value.is_tensor) {
      const bool is_tensor = checked(method_.method_meta().input_tag(index)) == Tag::Tensor;
      require(!is_tensor, "input " + std::to_string(index) + " must be a tensor");
      // A file cannot hold a string, so None stands for whatever was traced.
      return {value.number.isNone() ? method_.get_input(index) : value.number, nullptr, {}};
    }
    const TensorInfo info = checked(method_.method_meta().input_tensor_meta(index));
    require(value.sizes.size() == info.sizes().size(),
            "input " + std::to_string(index) + " must have " + std::to_string(info.sizes().size()) +
                " dimensions");
    Input input;
    input.lent.resize(info.is_memory_planned() ? 0 : value.bytes.size());
    input.tensor = executorch::extension::make_tensor_ptr(
        value.sizes, static_cast<void*>((input.lent.empty() ? value.bytes : input.lent).data()),
        {info.dim_order().begin(), info.dim_order().end()}, {}, value.type);
    input.value = *input.tensor;
    return input;
  }

  Method& method_;
  std::vector<Value> values_;
  std::vector<Input> inputs_;
};

}  // namespace coldlap

#pragma GCC diagnostic pop
