//! Asks one Sentinel or Cluster node who the primaries are, and who the other witnesses are.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use redis::{RedisResult, Value};

use crate::clock;
use crate::protocol::Instant;
use crate::redis::dial::{Socket, Target};
use crate::redis::endpoint::{Address, Endpoint, Kind};

/// A Cluster's voters: a hash tag and its slot, one in each third of the slots.
pub(crate) const CLUSTER_VOTERS: [(&str, u16); 3] = [("{b}", 3300), ("{c}", 7365), ("{a}", 15495)];

#[derive(Clone, Debug)]
pub(crate) struct WitnessAnswer {
    pub(crate) id: String,
    /// The other witnesses that it knows, by id.
    pub(crate) others: BTreeMap<String, Option<Address>>,
    /// For each of the group's voters.
    pub(crate) primaries: Vec<Option<Primary>>,
    /// A Cluster's nodes have none: they keep their files, and forget a node only when told to.
    pub(crate) of_sentinel: Option<OfSentinel>,
}

/// What still holds of a Sentinel that was reset, or has started from an old file.
#[derive(Clone, Copy, Debug)]
pub(crate) struct OfSentinel {
    pub(crate) quorum: usize,
    /// It has named this primary since then, at least.
    pub(crate) since: Instant,
}

impl WitnessAnswer {
    /// Every witness that it knows, with itself.
    pub(super) fn members(&self) -> BTreeSet<&String> {
        self.others.keys().chain([&self.id]).collect()
    }
}

/// One node's time as primary.
#[derive(Clone, Debug)]
pub(crate) struct Primary {
    /// A Cluster node's id, or the address that Sentinels know it by.
    pub(crate) node: String,
    /// Each failover raises it, so a node that is promoted again has another.
    pub(crate) config_epoch: u64,
    pub(crate) address: Address,
}

impl Primary {
    /// A Cluster's nodes may know one node by different addresses.
    pub(crate) fn is(&self, other: &Self) -> bool {
        (&self.node, self.config_epoch) == (&other.node, other.config_epoch)
    }

    pub(crate) fn failed(&self, reason: &str) -> String {
        format!("its primary {}: {reason}", self.address)
    }
}

/// `address` is the witness's own. `uses_hostnames` keeps what was found out on this connection.
pub(crate) async fn ask(
    socket: &mut Socket,
    (endpoint, kind): (&Endpoint, &Kind),
    address: &Address,
    uses_hostnames: &mut Option<bool>,
) -> Result<WitnessAnswer, String> {
    let answer = match kind {
        Kind::Sentinel { name, .. } => ask_sentinel(socket, name).await,
        Kind::Cluster | Kind::Plain => ask_node(socket, endpoint, address, uses_hostnames).await,
    };
    let answer = answer.map_err(|error| socket.describe_dial(&error))?;
    let answer = answer.ok_or("its answer cannot be read")?;
    // One that was reset, or has left, is a cluster of its own, and must not be counted in ours.
    if answer.primaries.iter().all(Option::is_none) {
        return Err("it knows of no node that serves our slots; assign every slot".to_owned());
    }
    Ok(answer)
}

type Fields = HashMap<String, String>;

async fn ask_sentinel(socket: &mut Socket, name: &str) -> RedisResult<Option<WitnessAnswer>> {
    let mut questions = redis::pipe();
    questions.cmd("SENTINEL").arg("MYID");
    // While a Sentinel leads a failover, MASTER shows the new epoch with the old address.
    for question in ["MASTER", "GET-MASTER-ADDR-BY-NAME", "SENTINELS"] {
        questions.cmd("SENTINEL").arg(question).arg(name);
    }
    let (id, group, [host, port], others): (String, Fields, [String; 2], Vec<Fields>) =
        questions.query_async(&mut socket.redis).await?;
    let other = |fields: &Fields| {
        let address = Address::announced(fields.get("ip")?, fields.get("port")?);
        Some((fields.get("runid")?.clone(), address))
    };
    let read = || {
        let address = Address::announced(&host, &port)?;
        let config_epoch = group.get("config-epoch")?.parse().ok()?;
        let primary = Primary { node: address.to_string(), config_epoch, address };
        let others = others.iter().map(other).collect::<Option<_>>()?;
        // It starts again with the Sentinel, and needs no right to INFO.
        let age = Duration::from_millis(group.get("role-reported-time")?.parse().unwrap_or(0));
        let is_of_named = (group.get("ip")?, group.get("port")?) == (&host, &port);
        let since = clock::instant().less(age * is_of_named.into());
        let of_sentinel = Some(OfSentinel { quorum: group.get("quorum")?.parse().ok()?, since });
        Some(WitnessAnswer { id, others, primaries: vec![Some(primary)], of_sentinel })
    };
    Ok(read())
}

async fn ask_node(
    socket: &mut Socket,
    endpoint: &Endpoint,
    address: &Address,
    uses_hostnames: &mut Option<bool>,
) -> RedisResult<Option<WitnessAnswer>> {
    let nodes: String = redis::cmd("CLUSTER").arg("NODES").query_async(&mut socket.redis).await?;
    if uses_hostnames.is_none() {
        let announced = nodes.lines().filter_map(|line| line.split(' ').nth(1));
        let named = announced.filter(|it| hostname(it).is_some());
        let named: Vec<_> = named.filter_map(|it| read_announced(it, true)).collect();
        if !named.is_empty() {
            *uses_hostnames = Some(should_use_hostnames(socket, endpoint, &named).await);
        }
    }
    Ok(read_cluster_nodes(&nodes, address, *uses_hostnames == Some(true)))
}

/// `CLUSTER SLOTS` has what the Cluster prefers, which is what its other clients dial.
async fn should_use_hostnames(socket: &mut Socket, endpoint: &Endpoint, named: &[Address]) -> bool {
    let slots = redis::cmd("CLUSTER").arg("SLOTS").query_async(&mut socket.redis).await;
    let is_preferred = slots.map(|slots: Vec<Vec<Value>>| {
        let hosts = slots.iter().flatten().filter_map(|node| node.as_sequence()?.first());
        let mut hosts = hosts.filter_map(|host| redis::from_redis_value_ref::<String>(host).ok());
        hosts.any(|host| named.iter().any(|it| it.bare_host().eq_ignore_ascii_case(&host)))
    });
    match is_preferred {
        Ok(true) => true,
        Ok(false) if endpoint.tls.is_none() => false,
        // A certificate may list only the hostname, and a user may lack the right to ask.
        _ => Target::of(endpoint, &named[0]).resolve().await.is_ok(),
    }
}

fn read_cluster_nodes(
    nodes: &str,
    own_address: &Address,
    uses_hostnames: bool,
) -> Option<WitnessAnswer> {
    let (mut own_id, mut others, mut primaries) = (None, BTreeMap::new(), vec![None; 3]);
    for line in nodes.lines() {
        let words: Vec<_> = line.split(' ').collect();
        let [id, announced, flags, _, _, _, config_epoch, _, slots @ ..] = &words[..] else {
            return None;
        };
        let has_flag = |flag| flags.split(',').any(|it| it == flag);
        let mut address = read_announced(announced, uses_hostnames);
        if has_flag("myself") {
            own_id = Some(id.to_string());
            // A node that has met no other does not know its address.
            address = address.or_else(|| Some(own_address.clone()));
        } else if !has_flag("handshake") {
            others.insert(id.to_string(), address.clone());
        }
        for (primary, (_, slot)) in primaries.iter_mut().zip(CLUSTER_VOTERS) {
            if let Some(address) = address.clone()
                && slots.iter().any(|range| has_slot(range, slot))
            {
                let config_epoch = config_epoch.parse().ok()?;
                *primary = Some(Primary { node: id.to_string(), config_epoch, address });
            }
        }
    }
    Some(WitnessAnswer { id: own_id?, others, primaries, of_sentinel: None })
}

/// `ip:port@bus-port`, and then maybe `,hostname` and `,name=value`.
fn read_announced(text: &str, uses_hostnames: bool) -> Option<Address> {
    let (ip, port) = text.split([',', '@']).next()?.rsplit_once(':')?;
    Address::announced(hostname(text).filter(|_| uses_hostnames).unwrap_or(ip), port)
}

fn hostname(announced: &str) -> Option<&str> {
    announced.split(',').nth(1).filter(|name| !name.is_empty())
}

/// A slot that is being imported stands in brackets, and is not yet the node's.
fn has_slot(range: &str, slot: u16) -> bool {
    let (first, last) = range.split_once('-').unwrap_or((range, range));
    matches!((first.parse(), last.parse()), (Ok(first), Ok(last)) if (first..=last).contains(&slot))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cluster_nodes_gives_each_slots_owner_and_every_node_that_has_joined() {
        let nodes = "\
            n1 :7001@17001 myself,master - 0 0 4 connected 0-3299 3300 [7365-<-n2]\n\
            n2 ::1:7002@17002,,tls-port=0 master,fail - 0 0 7 disconnected 3301-9000 [7365->-n1]\n\
            n3 10.0.0.3:7003@17003,n3.example,shard-id=x slave n2 0 0 7 connected\n\
            n4 :0@0 master,noaddr - 0 0 0 disconnected\n\
            n5 10.0.0.5:7005@17005 handshake - 0 0 0 connected\n";
        let own = Address::announced("seed", "7001").unwrap();
        let WitnessAnswer { id, others, primaries, .. } =
            read_cluster_nodes(nodes, &own, true).unwrap();
        let text = |address: &Option<Address>| address.as_ref().map(Address::to_string);
        let others: Vec<_> = others.values().map(text).collect();
        assert_eq!(id, "n1");
        assert_eq!(others, [Some("[::1]:7002".into()), Some("n3.example:7003".into()), None]);
        let show = |it: Primary| format!("{} {} {}", it.node, it.config_epoch, it.address);
        let primaries: Vec<_> = primaries.into_iter().map(|it| it.map(show)).collect();
        assert_eq!(
            primaries,
            [Some("n1 4 seed:7001".into()), Some("n2 7 [::1]:7002".into()), None]
        );
    }
}
