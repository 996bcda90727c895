// Revision 2 renames a struct and a function, and changes a lambda. Revision 3 changes the types of a field and
// of a parameter.

#include "tests/e2e/resume/program/revision.hpp"

namespace {

#if REVISION == 2
#define Reading Measurement
#define measure take_measurement
#endif

struct Reading {
  std::string unit;
  std::conditional_t<REVISION == 3, double, long> amount = 0;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(unit, amount);
  }
};

Reading measure(long amount) {
  note_run("measure", amount);
  return {"m", static_cast<decltype(Reading::amount)>(amount)};
}
WEFT_TASK(measure, "measure.v1");

using Factor = std::conditional_t<REVISION == 3, unsigned, int>;

long doubled(Factor x) { return 2L * x; }
WEFT_TASK(doubled);

}  // namespace

struct Scale {
  long factor;
  long operator()(long x) const {
    note_run("object", x);
    return factor * x;
  }
  [[nodiscard]] long shift(long x) const {
    note_run("member", x);
    return factor + x;
  }
};
WEFT_TASK(Scale::shift);

long objects_through(const weft::Client& client, long factor) {
  struct Local {
    long factor;
    long operator()(long x) const {
      note_run("local", x);
      return factor * x;
    }
  };
  const Scale scale{factor};
  return client.submit(scale, 10).get() + client.submit(&Scale::shift, scale, 100).get() +
         client.submit(Local{factor}, 1000).get();
}

double measure_through(const weft::Client& client) {
  return static_cast<double>(client.submit(measure, 7).get().amount);
}

long doubled_through(const weft::Client& client) { return client.submit(doubled, static_cast<Factor>(-1)).get(); }

long lambda_through(const weft::Client& client) {
  const auto add_revision = [](long x) {
    note_run("lambda", x);
    return x + REVISION;
  };
  return client.submit(add_revision, 10).get();
}
