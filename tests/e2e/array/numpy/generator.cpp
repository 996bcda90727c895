#include "tests/e2e/array/numpy/generator.hpp"

#include <array>
#include <cmath>
#include <map>

#include <weft/error.hpp>

#include "array/math/step.hpp"
#include "tests/e2e/array/reference.hpp"
#include "tests/support/python.hpp"
#include "tests/support/scratch_folder.hpp"

namespace numpy {
namespace {

constexpr std::int64_t max_elements = 20'000;

/// Each operation has as many entries as its weight. They are sorted by name, so the order of linking does not matter.
std::multimap<std::string, Operation>& operations() {
  static std::multimap<std::string, Operation> all;
  return all;
}

void write_elements(std::ostream& out, const wa::Block& block) {
  weft::detail::arrays::with_type(block.dtype(), [&]<class T>(T) {
    const auto values = block.values<std::conditional_t<sizeof(T) == 1, bool, T>>();
    out.write(reinterpret_cast<const char*>(values.data()), static_cast<std::streamsize>(values.size() * sizeof(T)));
  });
}

std::string chunks_of(const wa::Array& x) {
  std::string text;
  for (const Shape& lengths : x.chunks()) text += python(lengths);
  return text;
}

}  // namespace

Generator::Generator(const weft::Client& client, unsigned seed, std::ostream& log)
    : client_{client},
      uses_gpus_{client.scheduler_info().find("\"uuid\"") != std::string::npos},
      random_{seed},
      log_{log} {
  log_ << "seed\t" << seed << '\n';
}

void Generator::run(int steps) {
  pool_.push_back(any_array(any_shape()));
  for (int step = 0; step < steps; ++step) {
    const Value x = one_in(3) ? one_of(pool_) : pool_.back();
    const auto& [name, operation] = *std::next(operations().begin(), below(std::ssize(operations())));
    Value result;
    if (!perform(name, operation(*this, x), result)) continue;
    if (result.lazy.size() < max_elements) pool_.push_back(result);
    if (result.lazy.size() < 4 ? !one_in(3) : one_in(8)) pool_.push_back(any_array(any_shape()));
  }
}

bool Generator::perform(const std::string& operation, const Step& step, Value& result) {
  result.name = fmt::format("v{}", names_++);
  log_ << fmt::format("{}\t{}\t{}\t{}\t{}\t", operation, result.name, step.python, step.ulps, step.scale);
  try {
    result.lazy = step.weft();
    // A later step may run on a processor, whose maths functions differ from a GPU's in the last digits.
    if (step.ulps > 0 && uses_gpus_) result.lazy = result.lazy.persist(client_);
    result.block = result.lazy.compute(client_);
  } catch (const weft::Error& error) {
    std::string message = error.what();
    std::ranges::replace(message, '\n', ' ');
    log_ << "refused\t" << message << '\n';
    return false;
  }
  const wa::Block& block = result.block;
  if (block.dtype() != result.lazy.dtype() || block.shape() != result.lazy.shape())
    throw std::runtime_error{step.python + ": the lazy array's type or shape differs from its result's"};
  log_ << fmt::format("{}\t{}\t{}\n", python(block.dtype()), python(block.shape()), chunks_of(result.lazy));
  write_elements(log_, block);
  return true;
}

std::int64_t Generator::below(std::int64_t count) {
  return static_cast<std::int64_t>(random_() % static_cast<std::uint64_t>(count));
}

Shape Generator::any_shape() {
  Shape shape;
  for (std::int64_t axes = one_in(20) ? 0 : 1 + below(4), max_length = 3000; axes > 0; --axes) {
    shape.push_back(one_in(30) ? 0 : 1 + below(one_in(3) ? max_length : std::min<std::int64_t>(max_length, 12)));
    max_length /= std::max<std::int64_t>(1, shape.back());
  }
  std::shuffle(shape.begin(), shape.end(), random_);
  return shape;
}

Shape Generator::any_chunks(const Shape& shape) {
  Shape chunks;
  for (const std::int64_t length : shape)
    chunks.push_back(one_in(4) ? (one_in(2) ? -1 : wa::automatic) : 1 + length / 4 + below(length / 2 + 1));
  if (!shape.empty() && one_in(4)) {
    const std::int64_t axis = below(std::ssize(shape));
    chunks[axis] = 1 + shape[axis] / 16;
  }
  return chunks;
}

std::int64_t Generator::any_axis(const Value& x) {
  const std::int64_t count = std::ssize(x.lazy.shape());
  if (count == 0 || one_in(30)) return one_in(2) ? count + 1 : -count - 2;
  return below(2 * count) - count;
}

Shape Generator::any_axes(const Value& x) {
  const std::int64_t count = std::ssize(x.lazy.shape());
  Shape axes;
  for (std::int64_t axis = 0; axis < count; ++axis) {
    if (one_in(2)) axes.push_back(one_in(2) ? axis : axis - count);
  }
  if (one_in(20)) axes.push_back(any_axis(x));
  std::shuffle(axes.begin(), axes.end(), random_);
  return axes;
}

Value Generator::any_array(const Shape& shape) {
  const Shape chunks = any_chunks(shape);
  Step step;
  if (one_in(6)) {
    step.weft = [&] { return wa::random(shape, chunks, random_()); };
  } else if (shape.size() == 1 && one_in(4)) {
    step = {fmt::format("np.arange({})", shape[0]), [&] { return wa::arange(shape[0], chunks); }};
  } else if (one_in(20)) {
    step = {fmt::format("np.full({}, 2.5)", python(shape)), [&] { return wa::full(shape, chunks, 2.5); }};
  } else {
    const DType dtype = one_in(3) ? DType::float64 : any_type();
    const bool is_float = reference::is_float(dtype), has_infinities = is_float && one_in(5);
    const std::int64_t nan_percent = is_float ? one_of(std::array{0, 0, 2, 30, 90}) : 0;
    const std::int64_t range = one_in(4) ? 40 : 1000;  // A narrow range gives many equal elements.
    const reference::Array values = reference::tabulate(dtype, shape, [&](const Shape&) -> reference::Number {
      if (below(100) < nan_percent) return NAN;
      if (has_infinities && one_in(50)) return one_in(2) ? INFINITY : -INFINITY;
      return dtype == DType::boolean ? below(2) : static_cast<reference::Number>(below(2 * range + 1) - range) / 37;
    });
    step.weft = [&, values] { return wa::from_array(reference::to_block(values), chunks); };
  }
  Value result;
  if (!perform("creation", step, result)) throw std::runtime_error{"cannot make an array of shape " + python(shape)};
  return result;
}

Value Generator::any_operand_for(const Value& x) {
  Value old = one_of(pool_);
  const std::optional<Shape> both = reference::broadcast(x.lazy.shape(), old.lazy.shape());
  if (both ? wa::zeros(*both).size() < max_elements && one_in(2) : one_in(20)) return old;
  Shape shape = x.lazy.shape();
  if (one_in(3)) shape.erase(shape.begin(), shape.begin() + below(std::ssize(shape) + 1));
  for (std::int64_t& length : shape) length = length == 1 ? 1 + below(2) : one_in(4) ? 1 : length;
  return any_array(shape);
}

bool add_operation(const char* name, int weight, Operation operation) noexcept {
  for (int i = 0; i < weight; ++i) operations().emplace(name, operation);
  return true;
}

void check_seeds(const weft::Client& client, unsigned first, unsigned count) {
  const ScratchFolder folder;
  {
    std::ofstream log{folder.path() / "steps", std::ios::binary};
    for (unsigned seed = first; seed < first + count; ++seed) Generator{client, seed, log}.run(25);
  }
  run_python("e2e/array/numpy/check.py", {folder.path() / "steps"});
}

unsigned seed_count(unsigned usual) {
  const char* const wanted = std::getenv("ARRAY_TEST_SEEDS");
  return wanted != nullptr ? static_cast<unsigned>(std::stoul(wanted)) : usual;
}

std::string python(const std::vector<std::int64_t>& numbers) {
  std::string text;
  for (const std::int64_t number : numbers) text += fmt::format("{},", number);
  return "(" + text + ")";
}

const char* python(DType dtype) {
  return std::array{"bool", "int32", "int64", "float32", "float64"}.at(static_cast<std::size_t>(dtype));
}

std::int64_t length_of(const Value& x, std::int64_t axis) {
  const std::int64_t count = std::ssize(x.lazy.shape());
  return axis < -count || axis >= count ? 1 : x.lazy.shape()[(axis + count) % count];
}

double magnitude(const Value& x) {
  reference::Number largest = 0;
  for (const reference::Number value : reference::from_block(x.block).values) {
    if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
  }
  return static_cast<double>(largest);
}

}  // namespace numpy
