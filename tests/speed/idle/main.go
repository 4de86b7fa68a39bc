// A provider that does nothing, to show what the Pulumi engine itself needs for a refresh or a
// preview. It serves the schema in $IDLE_SCHEMA and finds everything as it is in state.
package main

import (
	"context"
	"fmt"
	"log"
	"net"
	"os"
	"time"

	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/structpb"
)

type idle struct {
	rpc.UnimplementedResourceProviderServer
}

func (idle) GetPluginInfo(context.Context, *emptypb.Empty) (*rpc.PluginInfo, error) {
	return &rpc.PluginInfo{Version: os.Getenv("IDLE_VERSION")}, nil
}

func (idle) GetSchema(context.Context, *rpc.GetSchemaRequest) (*rpc.GetSchemaResponse, error) {
	schema, err := os.ReadFile(os.Getenv("IDLE_SCHEMA"))
	return &rpc.GetSchemaResponse{Schema: string(schema)}, err
}

func (idle) Configure(context.Context, *rpc.ConfigureRequest) (*rpc.ConfigureResponse, error) {
	return &rpc.ConfigureResponse{AcceptSecrets: true, SupportsPreview: true}, nil
}

func (idle) Check(_ context.Context, r *rpc.CheckRequest) (*rpc.CheckResponse, error) {
	if len(r.Olds.GetFields()) == 0 {
		return &rpc.CheckResponse{Inputs: r.News}, nil
	}
	return &rpc.CheckResponse{Inputs: r.Olds}, nil
}

// Create answers with the outputs of a real VM, since the engine's own work grows with them. It first
// sleeps for $IDLE_CREATE_DELAY, if that is set.
func (idle) Create(_ context.Context, r *rpc.CreateRequest) (*rpc.CreateResponse, error) {
	if delay, err := time.ParseDuration(os.Getenv("IDLE_CREATE_DELAY")); err == nil {
		time.Sleep(delay)
	}
	outputs := &structpb.Struct{}
	text, err := os.ReadFile(os.Getenv("IDLE_OUTPUTS"))
	if err == nil {
		err = outputs.UnmarshalJSON(text)
	}
	return &rpc.CreateResponse{Id: r.Name, Properties: outputs}, err
}

func (idle) Diff(context.Context, *rpc.DiffRequest) (*rpc.DiffResponse, error) {
	return &rpc.DiffResponse{Changes: rpc.DiffResponse_DIFF_NONE}, nil
}

func (idle) Read(_ context.Context, r *rpc.ReadRequest) (*rpc.ReadResponse, error) {
	return &rpc.ReadResponse{Id: r.Id, Properties: r.Properties, Inputs: r.Inputs}, nil
}

func (idle) Cancel(context.Context, *emptypb.Empty) (*emptypb.Empty, error) {
	return &emptypb.Empty{}, nil
}

func main() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(listener.Addr().(*net.TCPAddr).Port)
	server := grpc.NewServer()
	rpc.RegisterResourceProviderServer(server, idle{})
	log.Fatal(server.Serve(listener))
}
