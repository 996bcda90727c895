// climatology 'PATTERN' VARIABLE OUTPUT: the global mean of a variable's anomalies from its monthly climatology.
// The files follow each other in time, and the axes of the variable are time, latitude and longitude.

#include <iostream>
#include <numbers>

#include <weft/array.hpp>

namespace wa = weft::array;

int main(int argc, char** argv) try {
  const weft::Client client = weft::init(argc, argv);
  if (argc != 4) throw weft::Error{"usage: climatology 'PATTERN' VARIABLE OUTPUT"};
  const wa::Array x = wa::from_netcdf(argv[1], argv[2]);
  const wa::GroupBy months = x.groupby(x.coord(x.dims().at(0)).month(), 0);
  const wa::Array anomaly = months - months.mean();
  const wa::Array latitude = wa::from_array(x.coord(x.dims().at(1)).values()).reshape({-1, 1});
  const wa::Array area = cos(latitude * (std::numbers::pi / 180)).persist(client);  // Once, not for each element of x.
  const wa::Array mean = (anomaly * area).nansum({1, 2}) / where(isnan(x), 0.0, area).sum({1, 2});
  mean.to_netcdf(client, argv[3], {.variable = "anomaly"});
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
