#include "cdi.h"

#include <stdlib.h>
#include <string.h>

#include "files.h"
#include "report.h"

/* One spec on its way into one config. */
struct editor {
    const char *spec_name;
    struct json *config;
};

static const char *const KIND_NAMES[] = {
    [JSON_NUMBER] = "a number",
    [JSON_STRING] = "a string",
    [JSON_ARRAY] = "a list",
    [JSON_OBJECT] = "an object",
};

static _Noreturn void damaged(const struct editor *editor, const char *problem) {
    fail("%s is damaged: %s", editor->spec_name, problem);
}

static struct json *optional(const struct editor *editor, const struct json *object,
                             const char *key, enum json_kind kind) {
    struct json *value = json_get(object, key);
    if (value && value->kind != kind) {
        damaged(editor, formatted("\"%s\" is not %s", key, KIND_NAMES[kind]));
    }
    return value;
}

static struct json *required(const struct editor *editor, const struct json *object,
                             const char *key, enum json_kind kind) {
    struct json *value = optional(editor, object, key, kind);
    if (!value || (kind == JSON_STRING && !*value->string)) {
        damaged(editor, formatted("\"%s\" is missing", key));
    }
    return value;
}

/* A part of the config, which is added if it is not there. */
static struct json *section(struct json *parent, const char *key, enum json_kind kind) {
    if (!json_get(parent, key)) {
        json_set(parent, key, json_new(kind));
    }
    struct json *value = json_get(parent, key);
    if (value->kind != kind) {
        fail("config.json is damaged: \"%s\" is not %s", key, KIND_NAMES[kind]);
    }
    return value;
}

static void put_last(struct json *list, struct json *added, json_likeness *is_like) {
    json_remove_all(list, is_like, added);
    json_add(list, NULL, added);
}

static bool same_member(const struct json *a, const struct json *b, const char *key) {
    return json_equal(json_get(a, key), json_get(b, key));
}

static bool same_variable(const struct json *existing, const struct json *added) {
    size_t through_equals = strcspn(added->string, "=") + 1;
    return existing->string && strncmp(existing->string, added->string, through_equals) == 0;
}

static bool same_path(const struct json *existing, const struct json *added) {
    return same_member(existing, added, "path");
}

static bool same_destination(const struct json *existing, const struct json *added) {
    return same_member(existing, added, "destination");
}

static bool same_command(const struct json *existing, const struct json *added) {
    return same_path(existing, added) && same_member(existing, added, "args");
}

static void add_variable(const struct editor *editor, struct json *variable) {
    if (!variable->string || variable->string[0] == '=' || !strchr(variable->string, '=')) {
        damaged(editor, formatted("%s is not NAME=value", json_text(variable)));
    }
    struct json *process = section(editor->config, "process", JSON_OBJECT);
    put_last(section(process, "env", JSON_ARRAY), variable, same_variable);
}

/* Unless the spec says otherwise a node belongs to the container's user, who can then open it. */
static struct json *owner(const struct editor *editor, const struct json *node, const char *key) {
    struct json *id = optional(editor, node, key, JSON_NUMBER);
    if (id) {
        return id;
    }
    id = json_get(json_get(json_get(editor->config, "process"), "user"), key);
    return json_is(id, JSON_NUMBER) && strcmp(id->spelling, "0") != 0 ? id : NULL;
}

static void add_device(const struct editor *editor, struct json *node) {
    struct json *type = required(editor, node, "type", JSON_STRING);
    struct json *major = required(editor, node, "major", JSON_NUMBER);
    /* Go's writers leave out a zero. */
    struct json *minor = optional(editor, node, "minor", JSON_NUMBER);
    minor = minor ? minor : json_scalar(JSON_NUMBER, "0");
    struct json *access = optional(editor, node, "permissions", JSON_STRING);
    access = access && *access->string ? access : json_string("rwm");
    if (strcmp(type->string, "c") != 0 && strcmp(type->string, "b") != 0) {
        damaged(editor, formatted("a device's type is \"c\" or \"b\", not %s", type->spelling));
    }
    if (access->string[strspn(access->string, "rwm")]) {
        damaged(editor, formatted("%s are not a device's permissions", access->spelling));
    }

    struct json *device = json_new(JSON_OBJECT);
    json_set(device, "path", required(editor, node, "path", JSON_STRING));
    json_set(device, "type", type);
    json_set(device, "major", major);
    json_set(device, "minor", minor);
    json_set(device, "fileMode", optional(editor, node, "fileMode", JSON_NUMBER));
    json_set(device, "uid", owner(editor, node, "uid"));
    json_set(device, "gid", owner(editor, node, "gid"));

    struct json *rule = json_new(JSON_OBJECT);
    json_set(rule, "allow", json_scalar(JSON_BOOL, "true"));
    json_set(rule, "type", type);
    json_set(rule, "major", major);
    json_set(rule, "minor", minor);
    json_set(rule, "access", access);

    struct json *platform = section(editor->config, "linux", JSON_OBJECT);
    put_last(section(platform, "devices", JSON_ARRAY), device, same_path);
    struct json *resources = section(platform, "resources", JSON_OBJECT);
    put_last(section(resources, "devices", JSON_ARRAY), rule, json_equal);
}

static size_t depth_of(const struct json *mount) {
    const char *path = json_get_string(mount, "destination");
    size_t depth = 0;
    while (path && *(path += strspn(path, "/"))) {
        size_t length = strcspn(path, "/");
        if (length == 2 && strncmp(path, "..", 2) == 0) {
            depth -= depth > 0;
        } else if (length != 1 || *path != '.') {
            depth++;
        }
        path += length;
    }
    return depth;
}

struct ranked {
    size_t depth, position;
    struct json_item item;
};

/* Mounts of equal depth keep their order. */
static int by_depth(const void *left, const void *right) {
    const struct ranked *a = left, *b = right;
    if (a->depth != b->depth) {
        return a->depth < b->depth ? -1 : 1;
    }
    return (a->position > b->position) - (a->position < b->position);
}

static void put_parents_first(struct json *mounts) {
    struct ranked *ranks = resized(NULL, mounts->count * sizeof *ranks);
    for (size_t i = 0; i < mounts->count; i++) {
        ranks[i] = (struct ranked){depth_of(json_at(mounts, i)), i, mounts->items[i]};
    }
    qsort(ranks, mounts->count, sizeof *ranks, by_depth);
    for (size_t i = 0; i < mounts->count; i++) {
        mounts->items[i] = ranks[i].item;
    }
    free(ranks);
}

static void add_mount(const struct editor *editor, struct json *wanted) {
    struct json *mount = json_new(JSON_OBJECT);
    json_set(mount, "destination", required(editor, wanted, "containerPath", JSON_STRING));
    json_set(mount, "type", optional(editor, wanted, "type", JSON_STRING));
    json_set(mount, "source", required(editor, wanted, "hostPath", JSON_STRING));
    json_set(mount, "options", optional(editor, wanted, "options", JSON_ARRAY));

    put_last(section(editor->config, "mounts", JSON_ARRAY), mount, same_destination);
}

static void add_hook(const struct editor *editor, struct json *wanted) {
    struct json *stage = required(editor, wanted, "hookName", JSON_STRING);
    if (strcmp(stage->string, "createContainer") != 0) {
        damaged(editor, formatted("a hook is \"createContainer\", not %s", stage->spelling));
    }
    struct json *hook = json_new(JSON_OBJECT);
    json_set(hook, "path", required(editor, wanted, "path", JSON_STRING));
    json_set(hook, "args", optional(editor, wanted, "args", JSON_ARRAY));
    json_set(hook, "env", optional(editor, wanted, "env", JSON_ARRAY));
    json_set(hook, "timeout", optional(editor, wanted, "timeout", JSON_NUMBER));

    struct json *hooks = section(editor->config, "hooks", JSON_OBJECT);
    put_last(section(hooks, stage->string, JSON_ARRAY), hook, same_command);
}

static const struct {
    const char *key;
    void (*add)(const struct editor *editor, struct json *edit);
} EDITS[] = {
    {"env", add_variable},
    {"deviceNodes", add_device},
    {"mounts", add_mount},
    {"hooks", add_hook},
};

static void apply_edits(const struct editor *editor, const struct json *edits) {
    const size_t kinds = sizeof EDITS / sizeof *EDITS;
    for (size_t i = 0; edits && i < edits->count; i++) {
        const char *key = edits->items[i].key->string;
        size_t kind = 0;
        while (kind < kinds && strcmp(EDITS[kind].key, key) != 0) {
            kind++;
        }
        /* Skipping an edit would start the container with less than the agent meant. */
        if (kind == kinds) {
            fail("%s asks for \"%s\", which this release cannot apply", editor->spec_name, key);
        }
        struct json *list = optional(editor, edits, key, JSON_ARRAY);
        for (size_t j = 0; j < json_length(list); j++) {
            EDITS[kind].add(editor, json_at(list, j));
        }
        if (EDITS[kind].add == add_mount && json_length(list) > 0) {
            put_parents_first(json_get(editor->config, "mounts"));
        }
    }
}

void cdi_apply(const char *spec_path, struct json *config) {
    const struct editor editor = {formatted("the CDI spec %s", spec_path), config};
    struct json *spec = parse_or_fail(read_file(spec_path), editor.spec_name);
    required(&editor, spec, "cdiVersion", JSON_STRING);
    struct json *devices = required(&editor, spec, "devices", JSON_ARRAY);
    if (devices->count != 1) {
        damaged(&editor, formatted("it has %zu devices, not one", devices->count));
    }
    struct json *edits = required(&editor, json_at(devices, 0), "containerEdits", JSON_OBJECT);
    if (edits->count == 0) {
        damaged(&editor, "its device has no edits");
    }
    apply_edits(&editor, optional(&editor, spec, "containerEdits", JSON_OBJECT));
    apply_edits(&editor, edits);
}
