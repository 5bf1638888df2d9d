//! Tasks, in 2025-11-25 and in the extension that followed.

use serde_json::Value;

/// The task that a result describes: wrapped when 2025-11-25 creates it, and otherwise the result itself.
pub fn task_in(result: &Value) -> Option<&Value> {
    let is_task = |task: &&Value| task.get("taskId").is_some() && task.get("status").is_some();
    let own = Some(result).filter(|_| result.get("content").is_none());
    result.get("task").filter(is_task).or(own.filter(is_task))
}

pub fn is_final(status: &Value) -> bool {
    matches!(status.as_str(), Some("completed" | "failed" | "cancelled"))
}
