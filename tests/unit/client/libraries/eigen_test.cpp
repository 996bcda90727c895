#include <Eigen/Geometry>

#include <weft/eigen.hpp>

#include "tests/e2e/support/e2e.hpp"
#include "tests/unit/client/round_trip.hpp"

namespace values {
namespace {

using e2e::Sandbox;
using Eigen::MatrixXd;

struct Renamed : Eigen::VectorXd {};
struct WithUnit : Eigen::VectorXd {
  char unit = 0;
};
struct Fit {
  MatrixXd weights;
  Eigen::Vector2d offset;
};

/// Each element is different.
MatrixXd numbered(Eigen::Index rows, Eigen::Index columns) {
  MatrixXd matrix(rows, columns);
  for (Eigen::Index i = 0; i < matrix.size(); ++i) matrix.data()[i] = static_cast<double>(i);
  return matrix;
}

TEST_CASE("Eigen's dense types keep their shape and elements") {
  using ByRows = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  CHECK(survives(numbered(2, 3)));
  CHECK(survives(numbered(300, 200)));
  CHECK(round_trip(numbered(0, 3)).cols() == 3);
  CHECK(survives(ByRows{numbered(2, 3)}));
  CHECK(survives(Eigen::Vector2d{1, 2}));
  CHECK(survives(Eigen::Vector2cf{std::complex<float>{1, 2}, std::complex<float>{3, 4}}));
  CHECK(round_trip(Eigen::Array2i{1, 2})[1] == 2);
  CHECK(round_trip(Eigen::Array<bool, 2, 1>{false, true})[1]);
  CHECK(round_trip(Eigen::Quaterniond{1, 2, 3, 4}).z() == 4);
  CHECK(round_trip(Eigen::Affine2d{Eigen::Translation2d{1, 2}}).translation().y() == 2);
  CHECK(round_trip(Renamed{Eigen::VectorXd::Ones(3)}).size() == 3);
  CHECK(round_trip(Fit{numbered(2, 3), {1, 2}}).weights == numbered(2, 3));
  CHECK(layout<ByRows>() != layout<MatrixXd>());
  CHECK_FALSE(weft::detail::is_sendable<WithUnit>);
  CHECK_FALSE(weft::detail::is_sendable<Eigen::Map<MatrixXd>>);
}

TEST_CASE("bytes of a matrix of another shape are an error") {
  CHECK_THROWS_AS(weft::detail::decode<Eigen::Matrix2d>({encoded(numbered(1, 4)), {}}), weft::Error);
  CHECK_THROWS_AS(weft::detail::decode<Eigen::MatrixXf>({encoded(numbered(2, 2)), {}}), weft::Error);
}

std::uintptr_t address_of(const double* elements) { return reinterpret_cast<std::uintptr_t>(elements); }

TEST_CASE_METHOD(Sandbox, "a large matrix is not copied between tasks that only read it") {
  const weft::Client client = e2e::local_cluster(1, 1);
  const auto matrix = client.submit([] {
    MatrixXd made = numbered(300, 200);
    made(0, 0) = static_cast<double>(address_of(made.data()));
    return made;
  });
  const auto is_original = [](const MatrixXd& m) { return m(0, 0) == static_cast<double>(address_of(m.data())); };
  const auto views_original = [](const Eigen::Ref<const MatrixXd>& m) {
    return m(0, 0) == static_cast<double>(address_of(m.data()));
  };
  const auto overwrite = [](MatrixXd m) { return m.setZero().sum(); };
  CHECK(client.submit(overwrite, matrix).get() == 0);
  CHECK(client.submit(is_original, matrix).get());
  CHECK(client.submit(views_original, matrix).get());
  CHECK(matrix.get()(299, 199) == 59'999);
}

TEST_CASE_METHOD(Sandbox, "expressions convert to the matrices that tasks take") {
  const weft::Client client = e2e::local_cluster(2, 1);
  const MatrixXd large = numbered(300, 200);
  const auto sum = [](const MatrixXd& m) { return m.sum(); };
  const auto last = [](const Eigen::Ref<const Eigen::VectorXd>& v) { return v[v.size() - 1]; };
  CHECK(client.submit(sum, 2 * large).get() == 2 * large.sum());
  CHECK(client.submit(sum, large.topRows(1)).get() == large.topRows(1).sum());
  CHECK(client.submit(last, large.col(1)).get() == 599);
  const auto scattered = e2e::on(client, "w-0").scatter(MatrixXd{large});
  CHECK(e2e::on(client, "w-1").submit(sum, scattered).get() == large.sum());
}

}  // namespace
}  // namespace values
