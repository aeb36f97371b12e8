//! The note of a SiteActivated Event.

use redleader_election::internal::sites::Takeover;

pub fn note(site: &str, token: u64, takeover: &Takeover) -> String {
    let how = match (takeover.previous.as_deref(), takeover.transfer) {
        (Some(other), _) if other != site && takeover.was_released => {
            format!("The move was planned: site {other:?} stopped first.")
        }
        (Some(other), Some(_)) if other != site => {
            format!("The move was unplanned: site {other:?} did not answer a transfer.")
        }
        (Some(other), None) if other != site => {
            format!("The move was unplanned: site {other:?} went silent.")
        }
        (_, Some(_)) => "The start was planned: a transfer named this site.".to_owned(),
        (Some(_), None) => "It has not moved: this site held the election before.".to_owned(),
        (None, None) => "It has not moved: no site was seen to hold the election.".to_owned(),
    };
    let is_move = takeover.previous.as_deref().is_some_and(|other| other != site);
    let who = if is_move && takeover.transfer.is_some() { " It was requested." } else { "" };
    format!("Site {site:?} is active, with token {token}. {how}{who}")
}
