"""Serves one Python program to the Pulumi CLI, and prints the address for `--client`."""

import os
import runpy
import sys
from concurrent.futures import ThreadPoolExecutor

import grpc
from pulumi.automation._server import LanguageServer
from pulumi.runtime.proto.language_pb2_grpc import add_LanguageRuntimeServicer_to_server


def main(path: str) -> None:
    folder = os.path.dirname(path)
    os.chdir(folder)
    sys.path[0] = folder

    def program() -> None:
        runpy.run_path(path, run_name="__main__")

    server = grpc.server(ThreadPoolExecutor(4), options=[("grpc.so_reuseport", 0)])
    add_LanguageRuntimeServicer_to_server(LanguageServer(program), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    print(f"127.0.0.1:{port}", flush=True)
    sys.stdout = sys.stderr
    sys.stdin.read()


if __name__ == "__main__":
    main(os.path.abspath(sys.argv[1]))
