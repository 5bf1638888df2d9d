//! Rules on tasks: those of 2025-11-25, and the extension for 2026-07-28.

use crate::protocol::revision::Revision::Nov2025;

const CORE: Span = Span::only(Nov2025);

rules! {
    TASK_UNDECLARED_IGNORED = "task-undeclared-ignored", Must, Protocol, CORE,
        "A server that declares no tasks ignores the task param.",
        "The client gets a handle that it cannot poll, or an error for a valid call.",
        "Serve the call as usual, or declare tasks.requests.tools.call.",
        is BeforeHandlers;
    TASK_FORBIDDEN_TOOL = "task-forbidden-tool", Should, Protocol, CORE,
        "A task for a tool that allows none gets error -32601.",
        "The listing does not say how the tool can be called.",
        "Answer -32601, or set execution.taskSupport.",
        is BeforeHandlers;
    TASK_REQUIRED_TOOL = "task-required-tool", Must, Protocol, CORE,
        "A plain call of a tool that requires a task gets error -32601.",
        "The listing does not say how the tool can be called.",
        "Answer -32601, or set execution.taskSupport to optional.",
        is AroundHandlers;
    TASK_CREATED_SHAPE = "task-created-shape", Must, Protocol, CORE,
        "A new task has an id of its own, the status working, two times in ISO 8601, and a ttl.",
        "Clients reject the result and cannot poll the task.",
        "Correct this member; ttl may be null, but must be there.",
        is AroundHandlers;
    TASK_TRANSITIONS = "task-transitions", Must, Protocol, CORE,
        "A task that has ended keeps its status.",
        "Clients act on an outcome that is then taken back.",
        "Refuse any change to a completed, failed or cancelled task.",
        is AroundHandlers;
    TASK_RESULT_BLOCKS = "task-result-blocks", Must, Protocol, CORE,
        "tasks/result is answered only when the task has ended.",
        "Clients take an unfinished task's result for the final one.",
        "Hold the response until the task has ended.",
        is AroundHandlers;
    TASK_RELATED_META = "task-related-meta", Must, Protocol, CORE,
        "The result of a task names the task in _meta.",
        "Clients cannot tell which task a result belongs to.",
        "Add io.modelcontextprotocol/related-task with the taskId.",
        is AroundHandlers;
    TASK_TOOL_ERROR_FAILED = "task-tool-error-failed", Should, Protocol, CORE,
        "A task whose tool reports an error has the status failed.",
        "Clients show a failure as completed.",
        "Set failed when the result has isError.",
        is AroundHandlers;
    TASK_UNKNOWN_ID = "task-unknown-id", Must, Protocol, CORE,
        "An unknown task id gets error -32602.",
        "Clients cannot tell an expired task from a fault of the server.",
        "Answer -32602.",
        is AroundHandlers;
    TASK_CANCEL = "task-cancel", Must, Protocol, CORE,
        "Cancelling gives the status cancelled, or error -32602 if the task has ended.",
        "Clients believe that work has stopped, or that a result was thrown away.",
        "Set the status before answering, and refuse for a task that has ended.",
        is AroundHandlers;
    TASK_LISTED = "task-listed", Must, Protocol, CORE,
        "tasks/list has every task that tasks/get finds.",
        "Clients lose track of their tasks.",
        "List from the same store that tasks/get reads.",
        is AroundHandlers;
    TASK_ISOLATED = "task-isolated", MustUnproven, Protocol, Span::since(Nov2025),
        "Task ids cannot be guessed.",
        "One client can read or cancel another's tasks.",
        "Draw each id from a secure random source.",
        is AroundHandlers & NeverHarmless;
    TASKX_GATE = "taskx-gate", Must, Protocol, Span::STATELESS,
        "A request that does not declare the tasks extension gets no task, and task methods get -32021.",
        "The client gets a result that it cannot read.",
        "Check clientCapabilities.extensions on every request.",
        is AroundHandlers;
    TASKX_DURABLE = "taskx-durable", Must, Protocol, Span::STATELESS,
        "A task can be polled as soon as its handle is out.",
        "The client's first poll fails, and it gives up.",
        "Store the task before answering.",
        is AroundHandlers;
    TASKX_GET_SHAPE = "taskx-get-shape", Must, Protocol, Span::STATELESS,
        "A task has its fields, and the input requests, result or error that its status calls for; an end is final.",
        "Clients reject the task, or never get its outcome.",
        "Correct this member.",
        is AroundHandlers;
    TASKX_TOOL_ERROR_COMPLETED = "taskx-tool-error-completed", Must, Protocol, Span::STATELESS,
        "A task whose tool reports an error is completed, not failed.",
        "Clients look for a JSON-RPC error, and the model never sees the result.",
        "Keep failed for JSON-RPC errors.",
        is AroundHandlers;
    TASKX_ACK = "taskx-ack", Must, Protocol, Span::STATELESS,
        "tasks/update and tasks/cancel get an empty result.",
        "Clients that validate results reject it.",
        "Answer with resultType complete alone.",
        is AroundHandlers;
    TASKX_UNKNOWN_ID = "taskx-unknown-id", Must, Protocol, Span::STATELESS,
        "An unknown task id gets error -32602.",
        "Clients cannot tell an expired task from a fault of the server.",
        "Answer -32602.",
        is AroundHandlers;
    TASKX_INPUT_KEYS = "taskx-input-keys", Must, Protocol, Span::STATELESS,
        "A key of inputRequests never stands for a second request.",
        "Clients take the new request for one that they have answered.",
        "Give each request a new key.",
        is AroundHandlers;
    TASKX_OLD_SURFACE_GONE = "taskx-old-surface-gone", Must, Protocol, Span::STATELESS,
        "tasks/result, tasks/list and capabilities.tasks are gone.",
        "Clients mix two designs of tasks that do not fit together.",
        "Serve them only in sessions of 2025-11-25.",
        is AroundHandlers;
}
