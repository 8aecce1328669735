// Files of values, which carry a lap's inputs and outputs. Every device is little-endian.

#pragma once

#include <executorch/runtime/core/evalue.h>

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "failure.h"

namespace coldlap {

using executorch::aten::ScalarType;
using executorch::runtime::EValue;

enum class ValueTag : uint8_t { None, Tensor, Integer, Float, Boolean };
constexpr uint32_t kValuesMagic = 0x31564C43;  // "CLV1"

struct Value {
  bool is_tensor = false;
  EValue number;  // Or None.
  ScalarType type = ScalarType::Float;
  std::vector<int32_t> sizes;
  std::vector<char> bytes;
};

template <typename T>
T read_number(std::istream& file) {
  T number{};
  require(!file.read(reinterpret_cast<char*>(&number), sizeof number).fail(), "it is truncated");
  return number;
}

template <typename T>
void write_number(std::ostream& file, T number) {
  file.write(reinterpret_cast<const char*>(&number), sizeof number);
}

inline Value read_tensor(std::istream& file, uintmax_t file_size) {
  Value value;
  value.is_tensor = true;
  value.type = read_number<ScalarType>(file);
  require(executorch::runtime::isValid(value.type), "a tensor has an unknown type");
  uint64_t length = executorch::runtime::elementSize(value.type);
  for (auto rank = read_number<uint32_t>(file); rank > 0; --rank) {
    const auto size = read_number<uint64_t>(file);
    require(size <= INT32_MAX && !__builtin_mul_overflow(length, size, &length),
            "a tensor has an impossible size");
    value.sizes.push_back(static_cast<int32_t>(size));
  }
  require(read_number<uint64_t>(file) == length, "a tensor's length does not match its shape");
  require(length <= file_size, "it is truncated");
  value.bytes.resize(length);
  require(!file.read(value.bytes.data(), static_cast<std::streamsize>(length)).fail(),
          "it is truncated");
  return value;
}

inline Value read_value(std::istream& file, uintmax_t file_size) {
  Value value;
  switch (read_number<ValueTag>(file)) {
    case ValueTag::None:
      return value;
    case ValueTag::Tensor:
      return read_tensor(file, file_size);
    case ValueTag::Integer:
      value.number = read_number<int64_t>(file);
      return value;
    case ValueTag::Float:
      value.number = read_number<double>(file);
      return value;
    case ValueTag::Boolean:
      value.number = read_number<uint8_t>(file) != 0;
      return value;
  }
  throw std::runtime_error("a value has an unknown tag");
}

inline std::vector<Value> read_values(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  require(file.is_open(), path + " cannot be opened");
  require(read_number<uint32_t>(file) == kValuesMagic, path + " is not a file of values");
  const uintmax_t file_size = std::filesystem::file_size(path);
  std::vector<Value> values;
  for (auto count = read_number<uint32_t>(file); count > 0; --count) {
    values.push_back(read_value(file, file_size));
  }
  return values;
}

inline void write_tensor(std::ostream& file, const executorch::aten::Tensor& tensor) {
  write_number(file, tensor.scalar_type());
  write_number(file, static_cast<uint32_t>(tensor.dim()));
  for (const int64_t size : tensor.sizes()) {
    write_number(file, size);
  }
  write_number<uint64_t>(file, tensor.nbytes());
  file.write(tensor.const_data_ptr<char>(), static_cast<std::streamsize>(tensor.nbytes()));
}

// What the format has no tag for, such as a string, is written as None.
inline void write_values(const std::string& path, const std::vector<EValue>& values) {
  std::ofstream file(path, std::ios::binary);
  write_number(file, kValuesMagic);
  write_number(file, static_cast<uint32_t>(values.size()));
  for (const EValue& value : values) {
    if (value.isTensor()) {
      write_number(file, ValueTag::Tensor);
      write_tensor(file, value.toTensor());
    } else if (value.isInt()) {
      write_number(file, ValueTag::Integer);
      write_number(file, value.toInt());
    } else if (value.isDouble()) {
      write_number(file, ValueTag::Float);
      write_number(file, value.toDouble());
    } else if (value.isBool()) {
      write_number(file, ValueTag::Boolean);
      write_number(file, value.toBool());
    } else {
      write_number(file, ValueTag::None);
    }
  }
  require(!file.flush().fail(), path + " cannot be written");
}

}  // namespace coldlap
