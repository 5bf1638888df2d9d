/* A server that crashes on one text, which only a chain of comparisons gives away.
 * It reads just the frames that Shakedown writes in the regular way. */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef __AFL_COMPILER
/* Where AFL++ is not installed, gcc's -fsanitize-coverage=trace-pc fills the same map. */
#include <sys/shm.h>
static unsigned char *map;
__attribute__((no_sanitize_coverage)) void __sanitizer_cov_trace_pc(void) {
    if (!map && getenv("__AFL_SHM_ID")) map = shmat(atoi(getenv("__AFL_SHM_ID")), NULL, 0);
    if (map) map[((char *)__builtin_return_address(0) - (char *)&map) & 0xffff] = 1;
}
#endif

static void turn(const char *code) {
    if (code[0] - 1 == 80)
        if (code[1] - 1 == 54)
            if (code[2] - 1 == 42)
                if (code[3] - 1 == 121)
                    if (code[4] - 1 == 63)
                        if (code[5] - 1 == 74) abort();
}

int main(void) {
    char *line = NULL;
    size_t room = 0;
    while (getline(&line, &room, stdin) > 0) {
        const char *id = strstr(line, "\"id\":"), *code = strstr(line, "\"code\":\"");
        const char *outcome = "\"error\":{\"code\":-32601,\"message\":\"refused\"}";
        if (!id) continue;
        id += strlen("\"id\":");
        if (code) turn(code + strlen("\"code\":\""));
        if (strstr(line, "\"method\":\"initialize\""))
            outcome = "\"result\":{\"protocolVersion\":\"2025-11-25\",\"capabilities\":{\"tools\":{}},"
                      "\"serverInfo\":{\"name\":\"vault\",\"version\":\"1\"}}";
        if (strstr(line, "\"method\":\"ping\"")) outcome = "\"result\":{}";
        if (strstr(line, "\"method\":\"tools/call\"")) outcome = "\"result\":{\"content\":[]}";
        if (strstr(line, "\"method\":\"tools/list\""))
            outcome = "\"result\":{\"tools\":[{\"name\":\"open\",\"inputSchema\":{\"type\":\"object\","
                      "\"properties\":{\"code\":{\"type\":\"string\"}}}}]}";
        const char *end = strstr(id, ",\"method\"");
        int length = end ? (int)(end - id) : (int)strcspn(id, ",}\n");
        printf("{\"jsonrpc\":\"2.0\",\"id\":%.*s,%s}\n", length, id, outcome);
        fflush(stdout);
    }
    free(line);
    return 0;
}
