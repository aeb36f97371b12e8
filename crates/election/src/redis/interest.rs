//! The message by which a standby says that its app has asked whether it leads.

/// It is one line, so no release takes it for a notice. Nothing is stored, and no safety rests on it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Interest {
    /// With slots, the name of slot 0.
    pub election: String,
    /// The sender's random name, which a transfer can have as its target.
    pub process: String,
    /// It counts the sender's messages, because each comes through every server.
    pub number: u64,
    /// The name that the sender shows to people.
    pub identity: String,
}

impl Interest {
    pub(crate) fn message(&self) -> String {
        let Self { election, process, number, identity } = self;
        format!("interest\t{election}\t{process}\t{number}\t{identity}")
    }

    pub(crate) fn read(message: &[u8]) -> Option<Self> {
        let mut fields = str::from_utf8(message.strip_prefix(b"interest\t")?).ok()?.split('\t');
        Some(Self {
            election: fields.next()?.to_owned(),
            process: fields.next()?.to_owned(),
            number: fields.next()?.parse().ok()?,
            identity: fields.next()?.to_owned(),
        })
    }
}
