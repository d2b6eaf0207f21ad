# Tests a libfranka program with `franka-sim eval`. docs/evaluation.md walks through it.
cmake_minimum_required(VERSION 3.18)
project(swing CXX)

find_package(Franka REQUIRED)
add_executable(swing swing.cpp)
target_compile_features(swing PRIVATE cxx_std_17)
target_link_libraries(swing PRIVATE Franka::Franka)

find_program(FRANKA_SIM franka-sim REQUIRED)
set(EVAL ${FRANKA_SIM} eval --scene single --restart)
enable_testing()

# It must pass on all the arms that we expect.
add_test(NAME holds COMMAND ${EVAL} --seeds 0:5 --out holds
         --vary real --vary payload=0:1 -- $<TARGET_FILE:swing> {arm})

# This one only reports how much more it would bear.
add_test(NAME edges COMMAND ${EVAL} --seeds 0:2 --out edges --edges --min-rate 0
         --vary payload=0:3 --vary packet_burst=0:40 -- $<TARGET_FILE:swing> {arm})
