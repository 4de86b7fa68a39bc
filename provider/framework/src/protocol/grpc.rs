//! The gRPC server. It takes the service behind a pointer, so that HTTP/2 and protobuf are compiled in this crate,
//! and not in the provider's, which is optimized only for size.

use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;
use tonic::transport::server::TcpIncoming;
use tonic::{Request, Response, Status};

use crate::proto::resource_provider_server::{ResourceProvider, ResourceProviderServer};
use crate::proto::*;

/// The largest message that the engine sends.
const MESSAGE_LIMIT: usize = 400 << 20;

pub(super) type ListStream = BoxStream<'static, Result<ListResponse, Status>>;

type AnyService = Box<dyn ResourceProvider<ListStream = ListStream>>;

#[inline(never)]
pub(super) fn serve(
    service: AnyService,
    incoming: TcpIncoming,
) -> BoxFuture<'static, Result<(), tonic::transport::Error>> {
    let service = ResourceProviderServer::new(service).max_decoding_message_size(MESSAGE_LIMIT);
    Box::pin(tonic::transport::Server::builder().serve_with_incoming(service, incoming))
}

macro_rules! forward {
    ($($method:ident($request:ty) -> $response:ty;)*) => {
        #[tonic::async_trait]
        impl ResourceProvider for AnyService {
            type ListStream = ListStream;

            $(async fn $method(&self, request: Request<$request>) -> Result<Response<$response>, Status> {
                (**self).$method(request).await
            })*
        }
    };
}

forward! {
    attach(PluginAttach) -> ();
    call(CallRequest) -> CallResponse;
    cancel(()) -> ();
    check(CheckRequest) -> CheckResponse;
    check_config(CheckRequest) -> CheckResponse;
    configure(ConfigureRequest) -> ConfigureResponse;
    create(CreateRequest) -> CreateResponse;
    delete(DeleteRequest) -> ();
    diff(DiffRequest) -> DiffResponse;
    diff_config(DiffRequest) -> DiffResponse;
    get_mapping(GetMappingRequest) -> GetMappingResponse;
    get_mappings(GetMappingsRequest) -> GetMappingsResponse;
    get_plugin_info(()) -> PluginInfo;
    get_schema(GetSchemaRequest) -> GetSchemaResponse;
    handshake(ProviderHandshakeRequest) -> ProviderHandshakeResponse;
    invoke(InvokeRequest) -> InvokeResponse;
    list(ListRequest) -> ListStream;
    read(ReadRequest) -> ReadResponse;
    update(UpdateRequest) -> UpdateResponse;
}
