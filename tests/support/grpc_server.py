"""A real gRPC server for depot.proto, on loopback, that remembers what it was sent."""

import functools
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import grpc
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from grpc_reflection.v1alpha import reflection, reflection_pb2
from grpc_tools import protoc

SERVICE = "depot.v1.Depot"
BINS = [{"sku": "K4", "qty": 3, "phone": "13800138000"}, {"sku": "K5", "qty": 0, "phone": "13900139000"}]


@dataclass
class Received:
    method: str
    request: object
    metadata: dict
    seconds_left: float


@functools.cache
def descriptor_set(*options):
    with tempfile.NamedTemporaryFile() as out:
        paths = [f"-I{Path(__file__).parent}", f"-I{files('grpc_tools') / '_proto'}"]
        assert protoc.main(["protoc", *paths, *options, f"--descriptor_set_out={out.name}", "depot.proto"]) == 0
        return Path(out.name).read_bytes()


class GrpcServer:
    def __init__(self, reflects="v1alpha", certificate=None):
        self.received, self._pool = [], descriptor_pool.DescriptorPool()
        for file in descriptor_pb2.FileDescriptorSet.FromString(descriptor_set("--include_imports")).file:
            self._pool.Add(file)
        methods = {each.name: self._handler(each) for each in self._pool.FindServiceByName(SERVICE).methods}
        self.server = grpc.server(ThreadPoolExecutor(16), [grpc.method_handlers_generic_handler(SERVICE, methods)])
        if reflects:
            self.server.add_generic_rpc_handlers([self._reflection(reflects)])
        if certificate:
            pair = (certificate.private_key_pem.bytes(), certificate.cert_chain_pems[0].bytes())
            self.port = self.server.add_secure_port("127.0.0.1:0", grpc.ssl_server_credentials([pair]))
        else:
            self.port = self.server.add_insecure_port("127.0.0.1:0")
        self.url = f"grpc://127.0.0.1:{self.port}"
        self.server.start()

    def calls(self, method):
        return [each for each in self.received if each.method == method]

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.server.stop(0).wait()

    def _reflection(self, version):
        """The library serves only v1alpha. v1 is the same messages under another name."""
        handler = grpc.stream_stream_rpc_method_handler(
            reflection.ReflectionServicer([SERVICE], self._pool).ServerReflectionInfo,
            reflection_pb2.ServerReflectionRequest.FromString,
            reflection_pb2.ServerReflectionResponse.SerializeToString,
        )
        name = f"grpc.reflection.{version}.ServerReflection"
        return grpc.method_handlers_generic_handler(name, {"ServerReflectionInfo": handler})

    def _handler(self, method):
        request_class, reply_class = map(message_factory.GetMessageClass, (method.input_type, method.output_type))

        def handle(request, context):
            metadata = dict(context.invocation_metadata())
            self.received.append(Received(method.name, request, metadata, context.time_remaining()))
            while method.name == "Hang" and context.is_active():
                time.sleep(0.02)
            if method.name == "Fail":
                context.abort(
                    grpc.StatusCode[request.status or "FAILED_PRECONDITION"], request.details or "no such bin"
                )
            if method.name == "Stock":
                return reply_class(bins=[each for each in BINS if each["sku"].startswith(request.sku)])
            return request if method.name == "Ship" else reply_class(bins=BINS)

        return grpc.unary_unary_rpc_method_handler(handle, request_class.FromString, reply_class.SerializeToString)
