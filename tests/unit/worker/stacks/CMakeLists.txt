weft_test(stacks weft_worker)
set_property(SOURCE optimised.cpp PROPERTY COMPILE_OPTIONS -O2 -g -fomit-frame-pointer)
