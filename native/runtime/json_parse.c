/* Each reader takes one piece of RFC 8259's grammar, or returns null at the first mistake. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "json.h"
#include "report.h"

#define REPLACEMENT_CHARACTER 0xFFFD

struct reader {
    const char *next;
    const char *mistake;
    size_t values;
};

static struct json *read_value(struct reader *reader, int depth);

static struct json *mistake(struct reader *reader, const char *what) {
    reader->mistake = what;
    return NULL;
}

static void skip_space(struct reader *reader) {
    reader->next += strspn(reader->next, " \t\r\n");
}

static bool take(struct reader *reader, const char *word) {
    size_t length = strlen(word);
    if (strncmp(reader->next, word, length) != 0) {
        return false;
    }
    reader->next += length;
    return true;
}

static bool take_token(struct reader *reader, const char *token) {
    skip_space(reader);
    return take(reader, token);
}

static bool take_digits(struct reader *reader) {
    size_t count = strspn(reader->next, "0123456789");
    reader->next += count;
    return count > 0;
}

static struct json *scalar_since(const char *start, struct reader *reader, enum json_kind kind) {
    return json_scalar(kind, formatted("%.*s", (int)(reader->next - start), start));
}

static struct json *read_number(struct reader *reader) {
    const char *start = reader->next;
    take(reader, "-");
    if (!take(reader, "0") && !take_digits(reader)) {
        return mistake(reader, "expected a value");
    }
    if (take(reader, ".") && !take_digits(reader)) {
        return mistake(reader, "expected a fraction");
    }
    if (take(reader, "e") || take(reader, "E")) {
        reader->next += *reader->next == '+' || *reader->next == '-';
        if (!take_digits(reader)) {
            return mistake(reader, "expected an exponent");
        }
    }
    return scalar_since(start, reader, JSON_NUMBER);
}

/* The value of a `\uXXXX` at `text`, or -1. */
static long code_unit_at(const char *text) {
    char digits[5] = {0};
    if (strncmp(text, "\\u", 2) != 0) {
        return -1;
    }
    for (int i = 0; i < 4; i++) {
        if (!isxdigit((unsigned char)(digits[i] = text[2 + i]))) {
            return -1;
        }
    }
    return strtol(digits, NULL, 16);
}

/* Takes the escape at the reader and returns its code point, or -1. */
static long take_escape(struct reader *reader) {
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    const char *letter = memchr(letters, reader->next[1], sizeof letters - 1);
    if (letter) {
        reader->next += 2;
        return meanings[letter - letters];
    }
    long unit = code_unit_at(reader->next);
    if (unit < 0) {
        return -1;
    }
    reader->next += 6;
    long low = code_unit_at(reader->next);
    if (unit >> 10 == 0xD800 >> 10 && low >> 10 == 0xDC00 >> 10) {
        reader->next += 6;
        return 0x10000 + ((unit & 0x3FF) << 10) + (low & 0x3FF);
    }
    /* A zero would cut the C string short and make it equal to a different one. */
    return unit == 0 || (unit >= 0xD800 && unit <= 0xDFFF) ? REPLACEMENT_CHARACTER : unit;
}

static char *put_utf8(char *out, long point) {
    static const unsigned char leads[] = {0x00, 0xC0, 0xE0, 0xF0};
    int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    *out++ = (char)(leads[more] | point >> 6 * more);
    while (more-- > 0) {
        *out++ = (char)(0x80 | (point >> 6 * more & 0x3F));
    }
    return out;
}

static const char *decoded(const char *spelling) {
    struct reader reader = {.next = spelling + 1};
    char *string = resized(NULL, strlen(spelling)), *out = string;
    while (*reader.next != '"') {
        if (*reader.next == '\\') {
            out = put_utf8(out, take_escape(&reader));
        } else {
            *out++ = *reader.next++;
        }
    }
    *out = '\0';
    return string;
}

static struct json *read_string(struct reader *reader) {
    skip_space(reader);
    const char *start = reader->next;
    if (!take(reader, "\"")) {
        return mistake(reader, "expected a string");
    }
    while (!take(reader, "\"")) {
        if ((unsigned char)*reader->next < ' ') {
            return mistake(reader, "unfinished string");
        }
        if (*reader->next != '\\') {
            reader->next++;
        } else if (take_escape(reader) < 0) {
            return mistake(reader, "bad escape");
        }
    }
    struct json *value = scalar_since(start, reader, JSON_STRING);
    value->string = decoded(value->spelling);
    return value;
}

static struct json *read_items(struct reader *reader, enum json_kind kind, int depth) {
    if (depth > JSON_MAX_DEPTH) {
        return mistake(reader, formatted("nested deeper than %d levels", JSON_MAX_DEPTH));
    }
    const char *closer = kind == JSON_ARRAY ? "]" : "}";
    struct json *parent = json_new(kind);
    while (!take_token(reader, closer)) {
        if (parent->count > 0 && !take(reader, ",")) {
            return mistake(reader, formatted("expected ',' or '%s'", closer));
        }
        struct json *key = NULL;
        if (kind == JSON_OBJECT) {
            if (!(key = read_string(reader))) {
                return NULL;
            }
            if (!take_token(reader, ":")) {
                return mistake(reader, "expected ':'");
            }
        }
        struct json *value = read_value(reader, depth);
        if (!value) {
            return NULL;
        }
        json_add(parent, key, value);
    }
    return parent;
}

static struct json *read_value(struct reader *reader, int depth) {
    skip_space(reader);
    if (++reader->values > JSON_MAX_VALUES) {
        return mistake(reader, formatted("more than %d values", JSON_MAX_VALUES));
    }
    const char *start = reader->next;
    if (take(reader, "{")) {
        return read_items(reader, JSON_OBJECT, depth + 1);
    }
    if (take(reader, "[")) {
        return read_items(reader, JSON_ARRAY, depth + 1);
    }
    if (take(reader, "true") || take(reader, "false")) {
        return scalar_since(start, reader, JSON_BOOL);
    }
    if (take(reader, "null")) {
        return scalar_since(start, reader, JSON_NULL);
    }
    return *start == '"' ? read_string(reader) : read_number(reader);
}

struct json *json_parse(const char *text, size_t length, const char **problem) {
    struct reader reader = {.next = text};
    struct json *value = read_value(&reader, 0);
    if (value) {
        skip_space(&reader);
        if (reader.next == text + length) {
            return value;
        }
        reader.mistake = "expected the end";
    }
    *problem = formatted("%s at byte %td", reader.mistake, reader.next - text);
    return NULL;
}
