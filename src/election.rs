use tokio::sync::watch;

use crate::driver::{Command, Handle, Registration, Waiter};
use crate::observer::Observed;
use crate::protocol::Name;
use crate::{Error, Leadership, Observer, limits};

/// One named election.
///
/// ```
/// # #[path = "../tests/support/doc.rs"] mod doc;
/// # fn main() { doc::with_servers(async |urls| {
/// let election = redleader::Client::new(urls)?.election("billing")?;
/// let observer = election.observe();
/// let leadership = election.campaign().await?;
///
/// let leader = observer.leader().expect("someone leads");
/// assert!(leader.is_us && leader.token == leadership.token());
/// # Ok(()) }) }
/// ```
#[derive(Clone, Debug)]
pub struct Election {
    driver: Handle,
    name: Name,
    site: Name,
}

impl Election {
    pub(crate) fn new(driver: Handle, name: &str) -> Self {
        Self { driver, name: name.into(), site: Name::default() }
    }

    /// Whether an election may have this name, for checking settings before there is a client.
    ///
    /// # Errors
    /// When the name is empty, longer than 253 bytes, or holds a control character.
    pub fn check_name(name: &str) -> Result<(), Error> {
        limits::check_name("election's name", name)
    }

    /// Says where this candidate runs. Others read it in [`Leader::site`](crate::Leader::site).
    ///
    /// # Errors
    /// As [`Client::election`](crate::Client::election).
    pub fn at_site(mut self, site: &str) -> Result<Self, Error> {
        limits::check_name("site", site)?;
        self.site = site.into();
        Ok(self)
    }

    /// Waits until this candidate is elected, through any outage.
    ///
    /// Candidates take turns, in this process and across processes. Dropping the future gives back
    /// its votes and its place in the queue.
    ///
    /// # Errors
    /// [`Error::Closed`] once the client has stopped.
    pub async fn campaign(&self) -> Result<Leadership, Error> {
        Ok(self.stand(false).await?.expect("only a try is refused"))
    }

    pub(crate) async fn stand(&self, only_tries: bool) -> Result<Option<Leadership>, Error> {
        let registration = Registration::new(&self.driver, &self.name);
        let elected = self.driver.ask(|reply| Command::Campaign {
            election: self.name.clone(),
            waiter: Waiter {
                id: registration.id(),
                site: self.site.clone(),
                driver: self.driver.clone(),
                only_tries,
                reply,
            },
        });
        elected.await.ok_or(Error::Closed)?
    }

    /// Follows who leads, without standing.
    pub fn observe(&self) -> Observer {
        let registration = Registration::new(&self.driver, &self.name);
        let (sender, receiver) = watch::channel(Observed::Nobody);
        self.driver.send(Command::Observe {
            election: self.name.clone(),
            id: registration.id(),
            sender,
        });
        Observer::new(receiver, registration)
    }
}
