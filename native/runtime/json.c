#include "json.h"

#include <string.h>

#include "report.h"

struct json *json_new(enum json_kind kind) {
    struct json *value = resized(NULL, sizeof *value);
    *value = (struct json){.kind = kind};
    return value;
}

struct json *json_scalar(enum json_kind kind, const char *spelling) {
    struct json *value = json_new(kind);
    value->spelling = spelling;
    return value;
}

struct json *json_string(const char *string) {
    struct json *value = json_new(JSON_STRING);
    value->string = string;
    return value;
}

bool json_is(const struct json *value, enum json_kind kind) {
    return value && value->kind == kind;
}

static struct json_item *find_member(const struct json *object, const char *key) {
    for (size_t i = json_is(object, JSON_OBJECT) ? object->count : 0; i-- > 0;) {
        if (strcmp(object->items[i].key->string, key) == 0) {
            return &object->items[i];
        }
    }
    return NULL;
}

struct json *json_get(const struct json *object, const char *key) {
    struct json_item *member = find_member(object, key);
    return member && member->value->kind != JSON_NULL ? member->value : NULL;
}

const char *json_get_string(const struct json *object, const char *key) {
    struct json *value = json_get(object, key);
    return value ? value->string : NULL;
}

size_t json_length(const struct json *array) {
    return json_is(array, JSON_ARRAY) ? array->count : 0;
}

struct json *json_at(const struct json *array, size_t index) {
    return index < json_length(array) ? array->items[index].value : NULL;
}

bool json_equal(const struct json *a, const struct json *b) {
    if (!a || !b) {
        return a == b;
    }
    if (a->kind != b->kind || a->count != b->count) {
        return false;
    }
    if (a->kind == JSON_STRING) {
        return strcmp(a->string, b->string) == 0;
    }
    for (size_t i = 0; i < a->count; i++) {
        const struct json_item *ours = &a->items[i];
        const struct json_item *theirs =
            ours->key ? find_member(b, ours->key->string) : &b->items[i];
        if (!theirs || !json_equal(ours->value, theirs->value)) {
            return false;
        }
    }
    return !a->spelling || strcmp(a->spelling, b->spelling) == 0;
}

void json_add(struct json *parent, struct json *key, struct json *value) {
    if (parent->count == parent->capacity) {
        parent->capacity = 2 * parent->capacity + 4;
        parent->items = resized(parent->items, parent->capacity * sizeof *parent->items);
    }
    parent->items[parent->count++] = (struct json_item){key, value};
}

void json_set(struct json *object, const char *key, struct json *value) {
    if (!value) {
        return;
    }
    struct json_item *member = find_member(object, key);
    if (member) {
        member->value = value;
    } else {
        json_add(object, json_string(key), value);
    }
}

void json_remove(struct json *array, size_t index) {
    array->count--;
    memmove(&array->items[index], &array->items[index + 1],
            (array->count - index) * sizeof *array->items);
}

size_t json_remove_all(struct json *array, json_likeness *is_like, const struct json *model) {
    size_t before = array->count;
    array->count = 0;
    for (size_t i = 0; i < before; i++) {
        if (!is_like(array->items[i].value, model)) {
            array->items[array->count++] = array->items[i];
        }
    }
    return before - array->count;
}

void json_write_quoted(FILE *out, const char *string) {
    fputc('"', out);
    for (const unsigned char *next = (const unsigned char *)string; *next; next++) {
        if (*next == '"' || *next == '\\') {
            fprintf(out, "\\%c", *next);
        } else if (*next < ' ') {
            fprintf(out, "\\u%04x", *next);
        } else {
            fputc(*next, out);
        }
    }
    fputc('"', out);
}

static void write_value(FILE *out, const struct json *value) {
    if (value->spelling) {
        fputs(value->spelling, out);
        return;
    }
    if (value->kind == JSON_STRING) {
        json_write_quoted(out, value->string);
        return;
    }
    const char *brackets = value->kind == JSON_ARRAY ? "[]" : "{}";
    fputc(brackets[0], out);
    for (size_t i = 0; i < value->count; i++) {
        if (i > 0) {
            fputc(',', out);
        }
        if (value->items[i].key) {
            write_value(out, value->items[i].key);
            fputc(':', out);
        }
        write_value(out, value->items[i].value);
    }
    fputc(brackets[1], out);
}

char *json_text(const struct json *value) {
    char *text;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    if (out) {
        write_value(out, value);
    }
    if (!out || ferror(out) || fclose(out) != 0) {
        fail("out of memory");
    }
    return text;
}
