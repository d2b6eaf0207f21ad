// Reaches the parts of the real libfranka that pylibfranka does not bind: callbacks, elbows, and torques together
// with a generator. The wheel has no headers, so the few declarations needed are spelled out here.
#include <array>
#include <cstdint>
#include <stdexcept>
#include <functional>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

namespace research_interface::robot {
struct Move {
  enum class ControllerMode : uint32_t {};
};
}  // namespace research_interface::robot

namespace franka {
using MoveController = research_interface::robot::Move::ControllerMode;
enum class ControllerMode {};
enum class RealtimeConfig { kEnforce, kIgnore };
struct Duration { uint64_t ms; };
struct RobotState { double values[1024]; };  // longer than the real one, which starts with its arrays
struct Torques { bool finished; std::array<double, 7> values; };
struct JointPositions { bool finished; std::array<double, 7> values; };
struct JointVelocities { bool finished; std::array<double, 7> values; };
struct CartesianPose { bool finished; std::array<double, 16 + 2> values; };  // the elbow comes last
struct CartesianVelocities { bool finished; std::array<double, 6 + 2> values; };

struct Record;
struct Exception : std::runtime_error {};
struct ControlException : Exception { alignas(void*) char log[sizeof(std::vector<char>)]; };
std::string logToCSV(const std::vector<Record>&);

struct ActiveControl { RobotState readOnce(); ~ActiveControl(); };
struct ActiveTorqueControl { void writeOnce(const Torques&); };
template <class T> struct ActiveMotionGenerator { void writeOnce(const T&, const std::optional<const Torques>&); };
struct Handle {
  ActiveControl* control;
  ~Handle() { control->~ActiveControl(); }
};

template <class T> using Callback = std::function<T(const RobotState&, Duration)>;
#define GENERATOR(T, start)                                  \
  void control(Callback<T>, ControllerMode, bool, double);   \
  void control(Callback<Torques>, Callback<T>, bool, double); \
  Handle start(const MoveController&);
struct Robot {
  Robot(const std::string&, RealtimeConfig, size_t);
  ~Robot();
  RobotState readOnce();
  void automaticErrorRecovery();
  void control(Callback<Torques>, bool, double);
  Handle startTorqueControl();
  GENERATOR(JointPositions, startJointPositionControl)
  GENERATOR(JointVelocities, startJointVelocityControl)
  GENERATOR(CartesianPose, startCartesianPoseControl)
  GENERATOR(CartesianVelocities, startCartesianVelocityControl)
  alignas(16) char storage[1024];
};
}  // namespace franka

using namespace franka;
constexpr int kExternal = 2;
// Fills the motion's values and the torques. Returns 1 to finish, and -1 to cancel.
using Step = int (*)(const double* state, double* motion, double* torques);
struct Loop { Robot* robot; int controller; bool callbacks, limit_rate; double cutoff; Step step; };

template <class T>
void run(const Loop& loop, Handle (Robot::*start)(const MoveController&)) {
  constexpr bool kTorqueOnly = std::is_same_v<T, Torques>;
  T motion{};
  Torques torques{};
  auto step = [&](const RobotState& state) {
    int result = loop.step(state.values, motion.values.data(), torques.values.data());
    if (result < 0) throw std::runtime_error("cancelled");
    (kTorqueOnly ? torques.finished : motion.finished) = result;
  };
  Callback<Torques> fresh_torques = [&](const RobotState& state, Duration) { return step(state), torques; };
  if constexpr (kTorqueOnly) {
    if (loop.callbacks) return loop.robot->control(fresh_torques, loop.limit_rate, loop.cutoff);
    Handle handle = loop.robot->startTorqueControl();
    while (!torques.finished) {
      step(handle.control->readOnce());
      reinterpret_cast<ActiveTorqueControl*>(handle.control)->writeOnce(torques);
    }
  } else if (!loop.callbacks) {
    Handle handle = (loop.robot->*start)(MoveController(loop.controller));
    while (!motion.finished) {
      step(handle.control->readOnce());
      auto with = loop.controller == kExternal ? std::optional<const Torques>(torques) : std::nullopt;
      reinterpret_cast<ActiveMotionGenerator<T>*>(handle.control)->writeOnce(motion, with);
    }
  } else if (loop.controller == kExternal) {
    Callback<T> same_motion = [&](const RobotState&, Duration) { return motion; };
    loop.robot->control(fresh_torques, same_motion, loop.limit_rate, loop.cutoff);
  } else {
    Callback<T> fresh_motion = [&](const RobotState& state, Duration) { return step(state), motion; };
    loop.robot->control(fresh_motion, ControllerMode(loop.controller), loop.limit_rate, loop.cutoff);
  }
}

#include "../../examples/exact_log.h"
std::string logs[2];  // of the last ControlException: as logToCSV writes it, and at full precision

template <class F>
const char* guarded(F action) try {
  return action(), nullptr;
} catch (const std::exception& error) {
  if (auto* stop = dynamic_cast<const ControlException*>(&error)) {
    auto& log = *reinterpret_cast<const std::vector<Record>*>(stop->log);
    logs[0] = logToCSV(log), logs[1] = logToExactCSV(log);
  }
  static std::string text;
  return (text = error.what()).c_str();
}

extern "C" {
const char* last_log(bool exact) { return logs[exact].c_str(); }
const char* robot_open(const char* host, Robot** robot) {
  return guarded([&] { *robot = new Robot(host, RealtimeConfig::kIgnore, 50); });
}
const char* robot_close(Robot* robot) { return guarded([&] { delete robot; }); }
const char* robot_recover(Robot* robot) { return guarded([&] { robot->automaticErrorRecovery(); }); }
const char* robot_read(Robot* robot, RobotState* state) { return guarded([&] { *state = robot->readOnce(); }); }
const char* robot_control(Robot* robot, int generator, int controller, bool callbacks, bool limit_rate, double cutoff,
                          Step step) {
  Loop loop{robot, controller, callbacks, limit_rate, cutoff, step};
  return guarded([&] {
    if (generator == 1) run<JointPositions>(loop, &Robot::startJointPositionControl);
    if (generator == 2) run<JointVelocities>(loop, &Robot::startJointVelocityControl);
    if (generator == 3) run<CartesianPose>(loop, &Robot::startCartesianPoseControl);
    if (generator == 4) run<CartesianVelocities>(loop, &Robot::startCartesianVelocityControl);
    if (generator == 5) run<Torques>(loop, nullptr);
  });
}
}
