"""ROS 2 topics on plain DDS. Cyclone carries the bytes, and rosbags knows the messages."""

import dataclasses
import functools
import os
import struct
import time
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Generic, NamedTuple, Protocol, TypeVar
from uuid import UUID

import numpy as np
from cyclonedds.builtin import BuiltinDataReader, BuiltinTopicDcpsPublication, BuiltinTopicDcpsSubscription
from cyclonedds.core import InstanceState, Policy, Qos
from cyclonedds.domain import Domain, DomainParticipant
from cyclonedds.idl import make_idl_struct, types
from cyclonedds.pub import DataWriter
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic
from rosbags.interfaces import Nodetype
from rosbags.interfaces.typing import FieldDesc
from rosbags.typesys import Stores, get_typestore

from franka_sim._util.errors import SetupError
from franka_sim.apps.ros import discovery, samples

STORE = get_typestore(Stores.ROS2_JAZZY)
_RELIABLE = Policy.Reliability.Reliable(100_000_000)
QOS = {
    "default": (_RELIABLE, Policy.History.KeepLast(10)),
    "latched": (_RELIABLE, Policy.History.KeepLast(1), Policy.Durability.TransientLocal),
    # A reliable writer also suits a best-effort reader, and a best-effort reader takes from any writer.
    "latest": (_RELIABLE, Policy.History.KeepLast(1)),
    "sensor": (Policy.Reliability.BestEffort, Policy.History.KeepLast(5)),
    # For readers of topics that this node also publishes.
    "others": (Policy.Reliability.BestEffort, Policy.History.KeepLast(5), Policy.IgnoreLocal.Participant),
    "others latched": (
        *(_RELIABLE, Policy.History.KeepLast(100), Policy.Durability.TransientLocal),
        Policy.IgnoreLocal.Participant,
    ),
}
_PRIMITIVES = {"string": str, "bool": bool, "byte": types.uint8, "char": types.uint8}
_S = TypeVar("_S", bound=samples.Sample, covariant=True)


class RosMessage(Protocol):
    """An outgoing message, of one of rosbags' classes."""

    __msgtype__: ClassVar[str]


def message(kind: str, *values: object, **fields: object) -> RosMessage:
    """A message such as std_msgs/String, from its fields in their order or by name. Those left out are zero.

    A field that is itself a message may be given as the sequence of its own fields.
    """
    build, zeros, nested = _recipe(kind)
    if len(values) == len(zeros) and not nested:
        return build(*values)
    fields = zeros | dict(zip(zeros, values, strict=False)) | fields
    for field, inner in nested:
        if isinstance(given := fields[field], tuple | list):
            fields[field] = message(inner, *given)
    return build(**fields)


@functools.cache
def _recipe(kind: str) -> tuple[Callable[..., RosMessage], dict[str, object], list[tuple[str, str]]]:
    """A message's class, the zero of each field, and the kinds of the fields that are messages."""
    nodes = STORE.fielddefs[name := kind.replace("/", "/msg/")][1]
    zeros: dict[str, object] = {field: "" if node[1][0] == "string" else 0 for field, node in nodes}
    for field, (what, detail) in nodes:
        if what != Nodetype.BASE:  # rosbags wants NumPy arrays of numbers, and lists of all else
            is_numbers = what != Nodetype.NAME and detail[0][0] == Nodetype.BASE and detail[0][1][0] != "string"
            zeros[field] = np.zeros(detail[1], detail[0][1][0]) if is_numbers else []
    nested = [(field, detail.replace("/msg/", "/")) for field, (what, detail) in nodes if what == Nodetype.NAME]
    return STORE.types[name], zeros, nested


@functools.cache
def _idl(kind: str) -> Any:
    """The type as DDS names it. Only readers use its fields: a writer's bytes come from rosbags, which is quicker."""

    def member(node: FieldDesc) -> object:
        what, detail = node
        if what == Nodetype.BASE:
            return _PRIMITIVES.get(detail[0]) or getattr(types, detail[0])
        if what == Nodetype.NAME:
            return _idl(detail)
        element = member(detail[0])
        return types.array[element, detail[1]] if what == Nodetype.ARRAY else types.sequence[element]

    package, _, name = kind.split("/")
    fields = {field: member(node) for field, node in STORE.fielddefs[kind][1]}
    return make_idl_struct(f"{name}_", f"{package}::msg::dds_::{name}_", fields)


class Node:
    """A DDS participant in the ROS domain that the environment names. `qos` is always a key of QOS."""

    def __init__(self, network: bool = False) -> None:
        """Other machines cannot reach it, unless `network` is true."""
        self.domain, settings = discovery.configuration(os.environ, network)
        try:
            self._domain = Domain(self.domain, settings)
            self._participant = DomainParticipant(self.domain)
        except Exception as error:  # Cyclone has printed the reason
            raise SetupError(f"cannot join ROS domain {self.domain}: {error}") from None
        self.own: list[DdsEndpoint] = []
        """Its publishers and subscribers."""
        if not network:
            discovery.listen_on_loopback_only(self.domain)

    def publisher(self, topic: str, kind: str, qos: str = "default") -> "Publisher":
        kind = kind.replace("/", "/msg/")
        return Publisher(functools.partial(DataWriter, *self._endpoint(topic, kind, qos, True)), kind)

    def subscriber(self, topic: str, kind: str, qos: str = "sensor") -> "Subscriber[Any]":
        """Callers annotate the result with the class in `samples` that suits `kind`."""
        return Subscriber(DataReader(*self._endpoint(topic, kind.replace("/", "/msg/"), qos, False)))

    def graph(self) -> "Graph":
        return Graph(self._participant)

    def _endpoint(self, topic: str, kind: str, qos: str, publishes: bool) -> tuple[DomainParticipant, Topic, Qos]:
        name = _idl(kind).__idl_typename__
        self.own.append(DdsEndpoint(self._participant.guid, topic, name, publishes, _RELIABLE in QOS[qos]))
        type_hash = Policy.Userdata(f"typehash={STORE.hash_rihs01(kind)};".encode())
        xcdr1 = Policy.DataRepresentation(use_cdrv0_representation=True)
        return self._participant, Topic(self._participant, f"rt{topic}", _idl(kind)), Qos(*QOS[qos], type_hash, xcdr1)


class Publisher:
    """Writes messages to one topic."""

    def __init__(self, new_writer: Callable[[], DataWriter], kind: str) -> None:
        self._new_writer = new_writer
        self._writer = new_writer()
        self._kind = kind
        self._sample = _idl(kind)(*[None] * len(dataclasses.fields(_idl(kind))))

    @property
    def is_wanted(self) -> bool:
        return bool(self._writer.get_publication_matched_status().current_count)

    def publish(self, content: RosMessage) -> None:
        data = bytes(STORE.serialize_cdr(content, self._kind))
        self._sample.serialize = lambda *_, **__: data
        try:
            self._writer.write(self._sample)
        except Exception as error:
            if "TIMEOUT" not in str(error):  # a reader that is full loses this one
                raise

    def hand_over(self, content: RosMessage, is_safe: Callable[[], bool], seconds: float) -> bool:
        """Publishes to the present subscribers of a latched topic, and keeps nothing for later ones.

        Returns whether all have it. It gives up after that many seconds, or as soon as `is_safe` fails.
        """
        deadline = time.monotonic() + seconds
        delivered = False
        if is_safe():
            self.publish(content)
            while not (delivered := self._is_acknowledged()) and time.monotonic() < deadline and is_safe():
                pass
            del self._writer  # DDS has no other way to drop a writer's history
            self._writer = self._new_writer()
        return delivered

    def _is_acknowledged(self) -> bool:
        try:
            return bool(self._writer.wait_for_acks(1_000_000))
        except AttributeError:  # how cyclonedds 11.0 reports the timeout
            return False


class Subscriber(Generic[_S]):
    """Reads the messages of one topic."""

    def __init__(self, reader: DataReader) -> None:
        self._reader = reader

    def publishers(self) -> set[int]:
        """The publishers that are still there, each by the `publication_handle` that its samples have."""
        return {handle % 2**64 for handle in self._reader.get_matched_publications()}  # signed here, but not there

    def take(self) -> Iterator[_S]:
        try:
            taken = self._reader.take(16)
        except (struct.error, UnicodeError):  # another type under this one's name
            return
        yield from (sample for sample in taken if sample.sample_info.valid_data)


class DdsEndpoint(NamedTuple):
    """A publisher or a subscriber, as discovery tells of it."""

    process: UUID
    """The DDS participant, which all nodes of a process share."""
    topic: str
    """The topic's name in ROS. A service has two, which end in Request and Reply."""
    kind: str
    publishes: bool
    is_reliable: bool = True


class Graph:
    """The publishers and subscribers of other processes, as DDS discovery tells of them."""

    def __init__(self, participant: DomainParticipant) -> None:
        self._own = participant.guid
        self._readers = {
            True: BuiltinDataReader(participant, BuiltinTopicDcpsPublication),
            False: BuiltinDataReader(participant, BuiltinTopicDcpsSubscription),
        }
        self._endpoints: dict[UUID, DdsEndpoint] = {}

    def endpoints(self) -> dict[UUID, DdsEndpoint]:
        for publishes, reader in self._readers.items():
            while taken := reader.take(64):
                for each in taken:
                    if each.sample_info.instance_state != InstanceState.Alive:
                        self._endpoints.pop(each.key, None)
                    elif each.participant_key != self._own:
                        topic = each.topic_name[2:]  # without rt, rq or rr
                        is_reliable = Policy.Reliability.BestEffort not in each.qos
                        traits = (each.type_name, publishes, is_reliable)
                        self._endpoints[each.key] = DdsEndpoint(each.participant_key, topic, *traits)
        return self._endpoints
