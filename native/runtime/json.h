/*
 * A JSON tree that writes back what it read: members keep their order, and numbers and strings
 * keep their spelling. Only the white space between them is lost.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#define JSON_MAX_DEPTH 64
/* Each takes some 130 bytes. A container has hundreds. */
#define JSON_MAX_VALUES 1000000

enum json_kind { JSON_NULL, JSON_BOOL, JSON_NUMBER, JSON_STRING, JSON_ARRAY, JSON_OBJECT };

struct json_item {
    struct json *key; /* null in an array */
    struct json *value;
};

struct json {
    enum json_kind kind;
    const char *spelling; /* of a scalar; null for a string that was not read from a document */
    const char *string;   /* decoded */
    struct json_item *items;
    size_t count, capacity;
};

/* `text` has a zero after `length` bytes. On a mistake: null, and its description in `problem`. */
struct json *json_parse(const char *text, size_t length, const char **problem);
char *json_text(const struct json *value);
void json_write_quoted(FILE *out, const char *string);

struct json *json_new(enum json_kind kind);
struct json *json_scalar(enum json_kind kind, const char *spelling);
struct json *json_string(const char *string);

/* The readers take null and values of the wrong kind, so that lookups can be chained. */
bool json_is(const struct json *value, enum json_kind kind);
/* Null for a member that is absent or `null`. Of equal keys the last counts, as it does in Go. */
struct json *json_get(const struct json *object, const char *key);
const char *json_get_string(const struct json *object, const char *key);
size_t json_length(const struct json *array);
struct json *json_at(const struct json *array, size_t index);
bool json_equal(const struct json *a, const struct json *b);

void json_add(struct json *parent, struct json *key, struct json *value);
/* Does nothing when `value` is null. */
void json_set(struct json *object, const char *key, struct json *value);
void json_remove(struct json *array, size_t index);

typedef bool json_likeness(const struct json *existing, const struct json *model);
/* In one pass, however many there are. Returns their number. */
size_t json_remove_all(struct json *array, json_likeness *is_like, const struct json *model);
