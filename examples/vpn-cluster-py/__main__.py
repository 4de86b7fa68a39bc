"""Three Ubuntu nodes whose etcd starts only once the WireGuard VPN between them is up."""

import pulumi
import pulumi_vsphere as vsphere
from pulumi import Output, ResourceOptions
from pulumi_vsphere import guest

# The defaults are the lab's names. For your own: pulumi config set datacenter NAME
config = pulumi.Config()
user = config.get("user", "ubuntu")
# Only if the nodes are behind tunnels: by name, the ports on this machine that lead to their SSH.
tunnel_ports: dict[str, int] = config.get_object("tunnelPorts", {})

VPN_ADDRESSES = {"node-1": "10.8.0.1", "node-2": "10.8.0.2", "node-3": "10.8.0.3"}

dc = vsphere.get_datacenter(name=config.get("datacenter", "DC0")).id
cluster = vsphere.get_compute_cluster(name=config.get("cluster", "DC0_C0"), datacenter_id=dc)
datastore = vsphere.get_datastore(name=config.get("datastore", "LocalDS_0"), datacenter_id=dc)
network = vsphere.get_network(name=config.get("network", "VM Network"), datacenter_id=dc)
source = vsphere.get_virtual_machine(
    name=config.get("template", "linux-template"), datacenter_id=dc
)

USER_DATA = f"""#cloud-config
packages: [wireguard]
users:
  - name: {user}
    sudo: ALL=(ALL) NOPASSWD:ALL
    ssh_authorized_keys: [{config.require("publicKey")}]
"""


class Node:
    def __init__(self, name: str) -> None:
        self.name = name
        self.vpn_address = VPN_ADDRESSES[name]
        self.vm = vsphere.VirtualMachine(
            name,
            name=name,
            resource_pool_id=cluster.resource_pool_id,
            datastore_id=datastore.id,
            network_interfaces=[{"network_id": network.id}],
            clone={"template_uuid": source.id},
            cloud_init={"user_data": USER_DATA, "meta_data": f"local-hostname: {name}\n"},
        )
        self.connection = guest.ConnectionArgs(
            host="127.0.0.1" if tunnel_ports else self.vm.default_ip_address,
            port=tunnel_ports.get(name),
            user=user,
            private_key=config.require_secret("privateKey"),
            virtual_machine_id=self.vm.id,
        )
        booted = guest.Ready(f"{name}-booted", connection=self.connection, cloud_init=True)
        # The private key never leaves the node.
        self.key = guest.Command(
            f"{name}-key",
            connection=self.connection,
            create="umask 077; wg genkey | sudo tee /etc/wireguard/key | wg pubkey",
            logging="stderr",
            opts=ResourceOptions(depends_on=[booted]),
        )

    def as_peer(self) -> Output[str]:
        return Output.format(
            "[Peer]\nPublicKey = {}\nEndpoint = {}:51820\nAllowedIPs = {}/32\n",
            self.key.stdout,
            self.vm.default_ip_address,
            self.vpn_address,
        )

    def join_vpn(self, peers: list["Node"]) -> guest.Ready:
        interface = (
            f"[Interface]\nAddress = {self.vpn_address}/24\nListenPort = 51820\n"
            "PostUp = wg set %i private-key /etc/wireguard/key\n"
        )
        started = guest.Command(
            f"{self.name}-vpn",
            connection=self.connection,
            stdin=Output.concat(interface, *(peer.as_peer() for peer in peers)),
            create="""
                sudo tee /etc/wireguard/wg0.conf >/dev/null
                sudo systemctl enable wg-quick@wg0
                sudo systemctl restart wg-quick@wg0
            """,
            logging="stdoutAndStderr",
            opts=ResourceOptions(depends_on=[self.key]),
        )
        return guest.Ready(
            f"{self.name}-vpn-up",
            connection=self.connection,
            command="\n".join(f"ping -c 1 -W 2 {peer.vpn_address}" for peer in peers),
            stable_for=config.get_int("stableFor", 10),
            opts=ResourceOptions(depends_on=[started]),
        )

    def start_etcd(self, after: list[guest.Ready]) -> None:
        members = ",".join(f"{name}=http://{ip}:2380" for name, ip in VPN_ADDRESSES.items())
        settings = guest.Copy(
            f"{self.name}-etcd-settings",
            connection=self.connection,
            remote_path="~/etcd.env",
            content=f"""ETCD_NAME={self.name}
ETCD_INITIAL_CLUSTER={members}
ETCD_LISTEN_PEER_URLS=http://{self.vpn_address}:2380
ETCD_INITIAL_ADVERTISE_PEER_URLS=http://{self.vpn_address}:2380
""",
        )
        # Installing the package starts the service.
        guest.Command(
            f"{self.name}-etcd",
            connection=self.connection,
            create="""
                sudo cp etcd.env /etc/default/etcd
                sudo apt-get install -y -o Dpkg::Options::=--force-confold etcd-server
            """,
            logging="stdoutAndStderr",
            opts=ResourceOptions(depends_on=[settings, *after]),
        )


nodes = [Node(name) for name in VPN_ADDRESSES]
vpn = [node.join_vpn([peer for peer in nodes if peer is not node]) for node in nodes]
for node in nodes:
    node.start_etcd(after=vpn)

pulumi.export("addresses", {node.name: node.vm.default_ip_address for node in nodes})
