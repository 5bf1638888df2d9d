//! Tasks, in 2025-11-25 and in the extension that followed.

use serde_json::Value;

use super::json::find;

/// The task that a result describes: wrapped when 2025-11-25 creates it, and otherwise the result itself.
pub fn task_in(result: &Value) -> Option<&Value> {
    let is_task = |task: &&Value| find(task, "taskId").is_some() && find(task, "status").is_some();
    let own = Some(result).filter(|_| find(result, "content").is_none());
    find(result, "task").filter(is_task).or(own.filter(is_task))
}

pub fn is_final(status: &Value) -> bool {
    matches!(status.as_str(), Some("completed" | "failed" | "cancelled"))
}
