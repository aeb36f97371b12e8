//! Kubernetes' reason why a pod is not Ready.

use k8s_openapi::api::core::v1 as core;

/// The most that is quoted of the scheduler's message. A container's may hold a secret, so none is.
const MOST_CHARACTERS: usize = 200;

/// `None` if its status gives none. The text is one line.
pub fn of(pod: &core::Pod) -> Option<String> {
    let status = pod.status.as_ref()?;
    if is_node_silent(pod) {
        return Some("NodeNotReady: its node has stopped reporting".to_owned());
    }
    let failing = |name| conditions(pod).find(|it| it.type_ == name && it.status == "False");
    let unscheduled = failing("PodScheduled").and_then(|it| {
        let message = it.message.as_deref().unwrap_or_default().trim_end_matches('.');
        Some(format!("{}: {message:.MOST_CHARACTERS$}", it.reason.as_ref()?))
    });
    let containers = [&status.init_container_statuses, &status.container_statuses];
    let text = unscheduled
        .or_else(|| containers.into_iter().flatten().flatten().find_map(of_container))
        .or_else(|| status.reason.clone())
        .or_else(|| failing("Ready")?.reason.clone())?;
    Some(text.replace(char::is_control, " "))
}

fn of_container(container: &core::ContainerStatus) -> Option<String> {
    let (name, state) = (&container.name, container.state.as_ref().filter(|_| !container.ready)?);
    let failure = state.terminated.as_ref().filter(|it| it.exit_code != 0);
    let waiting = state.waiting.as_ref().and_then(|it| it.reason.as_ref());
    let reason = waiting.or(failure.and_then(|it| it.reason.as_ref()))?;
    let last = failure.or(container.last_state.as_ref().and_then(|it| it.terminated.as_ref()));
    let exit =
        last.map(|it| match it.reason.as_ref().filter(|it| *it != reason && *it != "Error") {
            Some(cause) => format!(", which exited with status {} ({cause})", it.exit_code),
            None => format!(", which exited with status {}", it.exit_code),
        });
    Some(format!("{reason} in container {name}{}", exit.unwrap_or_default()))
}

/// The node controller turns only `Ready` off. A kubelet also turns `ContainersReady` off, unless it
/// waits for a readiness gate.
pub fn is_node_silent(pod: &core::Pod) -> bool {
    conditions(pod).any(|it| it.type_ == "ContainersReady" && it.status == "True")
        && conditions(pod).any(|it| {
            it.type_ == "Ready"
                && it.status == "False"
                && it.reason.as_deref() != Some("ReadinessGatesNotReady")
        })
}

pub fn conditions(pod: &core::Pod) -> impl Iterator<Item = &core::PodCondition> {
    pod.status.iter().flat_map(|status| status.conditions.iter().flatten())
}
