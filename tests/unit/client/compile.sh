#!/usr/bin/env bash
# compile.sh CASE LIBWEFT COMPILER FLAG...: what the compiler and the linker say to programs that weft must refuse.
set -euo pipefail
library=$2
compiler=("${@:3}")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
failures=0

complain() {
  echo "$1" >&2
  cut -c 1-400 errors >&2
  failures=$((failures + 1))
}

# Every program starts with these lines, which are compiled once. GCC finds the result by itself.
precompile() {
  printf '#include <%s>\n' "$@" >common.hpp
  "${compiler[@]}" -x c++-header common.hpp -o common.hpp.gch
}

# refused WORDS DECLARATIONS STATEMENTS: the statements go on to use their result, as a real program would.
refused() {
  printf '#include "common.hpp"\n%s\nvoid use(const weft::Client& client) {\n%s\n}\n' "$2" "$3" >program.cpp
  if LC_ALL=C "${compiler[@]}" -fsyntax-only program.cpp 2>errors; then
    complain "this compiles: $3"
  elif (($(grep -c ' error: ' errors) != 1)); then
    complain "this gives several errors: $3"
  elif ! grep ' error: ' errors | grep -q "weft: .*$1"; then
    complain "the error for this lacks '$1': $3"
  elif (($(wc -l <errors) >= 20)); then
    complain "the error for this has $(wc -l <errors) lines: $3"
  fi
}

# refused_value WORDS DECLARATIONS: for their type T, as the parameter and the result of a registered function.
refused_value() {
  refused "$1" "$2 T echo(const T&); WEFT_TASK(echo); T& make();" \
    'client.submit(echo, make()).get(); client.submit([](const T&) {}, client.scatter(make())).get();'
}

refusals_are_one_short_error() {
  precompile weft/weft.hpp functional iostream mutex set
  refused_value 'cannot be sent' 'class T { int hidden; };'
  refused_value 'a pointer' 'struct Inner { int* p; char* q; }; struct T { std::vector<std::map<int, Inner>> all; };'
  refused_value 'a pointer' 'struct T { int* p; void serialize(auto& a) { a(p); } };'
  refused_value 'a pointer' 'struct In { int* p; void serialize(auto& a) { a(p); } };
                             struct T { std::vector<std::optional<In>> all; void serialize(auto& a) { a(all); } };'
  refused_value 'a view' 'struct T { std::string_view text; };'
  refused_value 'a reference' 'struct T { int& target; };'
  refused_value 'a union' 'struct T { union { int i; float f; }; };'
  refused_value 'members in a base class' 'struct Base { int a; }; struct T : Base { int b; };'
  refused_value 'cannot be listed' "struct T { int $(seq -s , -f 'm%g' 129); };"
  refused_value 'members that it adds' 'struct T : std::vector<double> { double dt = 1; };'
  refused_value 'looks like a container' 'class T { int* p; public: using value_type = int; int* begin(); void clear(); };'
  refused_value 'comparator' 'using T = std::set<int, std::function<bool(int, int)>>;'
  refused_value 'no default constructor' 'struct T { explicit T(int); int x; void serialize(auto& a) { a(x); } };'
  refused_value 'something const' 'struct T { const int x = 0; void serialize(auto& a) { a(x); } };'
  refused_value 'needs .static void save' 'struct T {}; template <> struct weft::Serializer<T> { static T load(auto&); };'
  refused_value 'weft/json.hpp' 'namespace nlohmann { class json { int hidden; }; } using T = nlohmann::json;'
  refused 'movable' 'struct T { std::mutex m; void serialize(auto&) {} }; T t;' 'client.submit([](const T&) {}, t).get();'
  refused 'abstract' 'struct T { virtual int f() const = 0; }; WEFT_TASK(T::f); T& t();' \
    'std::cout << client.submit(&T::f, t()).get() + 1;'
  refused 'a pointer' 'struct T { int f() const; }; WEFT_TASK(T::f); T t;' 'std::cout << client.submit(&T::f, &t).get();'
  refused 'a pointer' 'struct F { int* p; int operator()() const; };' 'std::cout << client.submit(F{}).get();'
  refused 'a view' 'std::string_view f(); WEFT_TASK(f);' 'std::cout << client.submit(f).get();'

  refused 'captures.*function object.*member function' '' \
    'int n = 1; weft::Future<int> f = client.submit([n](int x) { return n + x; }, 2); std::cout << f.get();'
  refused 'captures' '' 'int n = 1; for (int x : client.gather(client.map([&](auto x) { return n + x; }, {1, 2}))) n += x;'
  refused 'captures' '' 'int n = 1; n += client.run([&] { return n; }).at("w");'
  refused 'captures' '' 'int n = 1; n += client.gang([&](int x) { return n + x; }, {1, 2})[0].get();'
  refused 'captures' '' 'int n = 1; n += client.scatter(1).then([&](int x) { return n + x; }).get();'
  refused 'captures' '' 'int n = 1; client.setup([&] { ++n; });'
  refused 'a task is' 'std::function<int(int)> f;' 'std::cout << client.submit(f, 1).get();'
  refused 'a task is' 'struct T { int x; };' 'int x = client.submit(&T::x, T{}).get();'
  refused 'needs no registration' 'struct F { void operator()() const; } f; WEFT_TASK(f);' ''
  refused 'cannot be called' '' 'int x = client.submit([](auto a, auto b) { return a + b; }, 1).get();'
  refused 'number of arguments' 'int f(int, int); WEFT_TASK(f);' 'std::cout << client.submit(f, 1).get();'
  refused 'object first' 'struct T { int f() const; };' 'std::cout << client.submit(&T::f).get();'
  refused 'does not convert' 'int f(int); WEFT_TASK(f);' 'std::cout << client.submit(f, "one").get();'
  refused 'non-const reference' 'int f(int&); WEFT_TASK(f); int n;' 'std::cout << client.submit(f, n).get();'
  refused 'base class' 'struct B { virtual ~B(); void serialize(auto&) {} }; struct D : B {}; int f(const B&);' \
    'std::cout << client.submit(f, D{}).get();'
  refused 'base class' 'struct B { virtual ~B(); void serialize(auto&) {} }; struct D : B {} d; int f(const B&);' \
    'std::cout << client.submit(f, std::cref(d)).get();'

  refused 'no constructor for these arguments' 'struct T { explicit T(int); int f(); };' \
    'std::cout << client.actor<T>("one").call(&T::f).get();'
  refused 'no constructor for these arguments' 'struct T { explicit T(int&); }; int n;' 'auto t = client.actor<T>(n);'
  refused 'a pointer' 'struct T { explicit T(int*); }; int n;' 'auto t = client.actor<T>(&n);'
  refused 'member function of its class' 'struct T {}; struct Other { int f(); };' \
    'int x = client.actor<T>().call(&Other::f).get();'
  refused 'member function of its class' 'struct T { int f() &&; };' 'int x = client.actor<T>().call(&T::f).get();'
  refused 'member function of its class' 'struct T {};' 'int x = client.actor<T>().call([](T&) { return 1; }).get();'
  refused 'does not convert' 'struct T { int f(int); };' 'std::cout << client.actor<T>().call(&T::f, "one").get();'
}

eigen_refusals_are_one_short_error() {
  precompile weft/weft.hpp Eigen/Core
  refused_value 'weft/eigen.hpp' 'using T = Eigen::MatrixXd;'
  refused 'Convert an expression' '#include <weft/eigen.hpp>' \
    'Eigen::MatrixXd m; m = client.submit([](const Eigen::MatrixXd& a) { return a * 2; }, m).get();'
}

abi_mismatches_are_named() {
  local flag
  printf '#include <weft/options.hpp>\n#include <weft/error.hpp>\nint main() {}\n' >program.cpp
  "${compiler[@]}" program.cpp "$library" -Wl,--allow-shlib-undefined 2>errors || complain "a sound program does not link"
  for flag in GLIBCXX_USE_CXX11_ABI=0 GLIBCXX_DEBUG; do
    if "${compiler[@]}" -O2 "-D_$flag" program.cpp "$library" -Wl,--allow-shlib-undefined,--gc-sections 2>errors; then
      complain "a program with -D_$flag links"
    elif ! grep -q "libweft_built_with_${flag/=/_}" errors; then
      complain "the linker does not name -D_$flag"
    fi
  done
}

"$1"
((failures == 0))
