// Sends a joint target through Fast DDS until the joint states show it. Usage: peer JOINT POSITION
#include <chrono>
#include <cmath>
#include <iostream>
#include <thread>

#include <fastdds/dds/domain/DomainParticipant.hpp>
#include <fastdds/dds/domain/DomainParticipantFactory.hpp>
#include <fastdds/dds/publisher/DataWriter.hpp>
#include <fastdds/dds/publisher/Publisher.hpp>
#include <fastdds/dds/subscriber/DataReader.hpp>
#include <fastdds/dds/subscriber/SampleInfo.hpp>
#include <fastdds/dds/subscriber/Subscriber.hpp>
#include <fastdds/rtps/transport/UDPv4TransportDescriptor.h>

#include "joint_statesPubSubTypes.h"

using namespace eprosima::fastdds::dds;
using sensor_msgs::msg::dds_::JointState_;

int main(int, char** argv) {
  DomainParticipantQos qos;
  eprosima::fastrtps::rtps::Locator_t loopback;
  eprosima::fastrtps::rtps::IPLocator::setIPv4(loopback, 127, 0, 0, 1);
  qos.wire_protocol().builtin.initialPeersList.push_back(loopback);
  qos.transport().use_builtin_transports = false;
  qos.transport().user_transports.push_back(std::make_shared<eprosima::fastdds::rtps::UDPv4TransportDescriptor>());
  auto* node = DomainParticipantFactory::get_instance()->create_participant(0, qos);
  TypeSupport type(new sensor_msgs::msg::dds_::JointState_PubSubType());
  type.register_type(node);
  auto topic = [&](const char* name) { return node->create_topic(name, type.get_type_name(), TOPIC_QOS_DEFAULT); };
  auto* reader = node->create_subscriber(SUBSCRIBER_QOS_DEFAULT)->create_datareader(topic("rt/joint_states"), DATAREADER_QOS_DEFAULT);
  auto* writer = node->create_publisher(PUBLISHER_QOS_DEFAULT)->create_datawriter(topic("rt/joint_targets"), DATAWRITER_QOS_DEFAULT);
  JointState_ target, state;
  target.name({argv[1]});
  target.position({std::stod(argv[2])});
  for (int attempt = 0; attempt < 1500; ++attempt) {
    writer->write(&target);
    SampleInfo info;
    while (reader->take_next_sample(&state, &info) == ReturnCode_t::RETCODE_OK) {
      for (size_t i = 0; info.valid_data && i < state.name().size(); ++i) {
        if (state.name()[i] == argv[1] && std::abs(state.position()[i] - target.position()[0]) < 1e-3) {
          std::cout << "reached, of " << state.name().size() << " joints" << std::endl;
          std::_Exit(0);
        }
      }
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  return 1;
}
