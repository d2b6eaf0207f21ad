// Swings joint 1 out and back in 1 s, with collision thresholds of 20 N. Usage: swing HOST
#include <franka/exception.h>
#include <franka/robot.h>

#include <cmath>
#include <iostream>

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: " << argv[0] << " HOST\n";
    return 2;
  }
  try {
    franka::Robot robot(argv[1], franka::RealtimeConfig::kIgnore);
    const std::array<double, 7> torques{40, 40, 40, 40, 40, 40, 40};  // Nm
    const std::array<double, 6> wrench{20, 20, 20, 20, 20, 20};       // N and Nm
    robot.setCollisionBehavior(torques, torques, wrench, wrench);

    double time = 0.0;
    robot.control([&time](const franka::RobotState&, franka::Duration period) {
      time += period.toSec();
      const double phase = 2 * M_PI * std::fmin(time, 1.0);
      const franka::JointVelocities command{0.2 * std::pow(std::sin(phase), 3), 0, 0, 0, 0, 0, 0};
      return time < 1.0 ? command : franka::MotionFinished(command);
    });
  } catch (const franka::Exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
