// Serves one TypeScript program to the Pulumi CLI, and prints the address for `--client`.

const fs = require("node:fs");
const path = require("node:path");
const grpc = require("@grpc/grpc-js");
const { LanguageServer } = require("@pulumi/pulumi/automation/server");
const { LanguageRuntimeService } = require("@pulumi/pulumi/proto/language_grpc_pb");
const ts = require("typescript");

const main = path.resolve(process.argv[2]);
process.chdir(path.dirname(main));

// `make lint` checks the types, so this only strips them.
require.extensions[".ts"] = (module, fileName) => {
  const compilerOptions = { module: "commonjs", target: "es2022", esModuleInterop: true };
  const source = fs.readFileSync(fileName, "utf8");
  module._compile(ts.transpileModule(source, { compilerOptions, fileName }).outputText, fileName);
};

async function program() {
  for (const file of Object.keys(require.cache).filter((file) => file.endsWith(".ts"))) {
    delete require.cache[file];
  }
  const exported = require(main);
  return typeof exported === "function" ? exported() : { ...exported };
}

// The Automation API makes a server for each command. Outputs that a failed run leaves behind must
// not end this one: the CLI has already reported that failure.
process.on("unhandledRejection", (error) => console.error(error));
const service = {};
for (const method of Object.keys(LanguageRuntimeService)) {
  if (method in LanguageServer.prototype) {
    service[method] = (...args) => new LanguageServer(program)[method](...args);
  }
}

const server = new grpc.Server({ "grpc.max_receive_message_length": 400 << 20 });
server.addService(LanguageRuntimeService, service);
server.bindAsync("127.0.0.1:0", grpc.ServerCredentials.createInsecure(), (error, port) => {
  if (error) throw error;
  console.log(`127.0.0.1:${port}`);
  console.log = console.error;
});
process.stdin.on("end", () => process.exit()).resume();
