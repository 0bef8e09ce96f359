#pragma once

/* Rewrites the bundle's config.json if its container needs an edit, and otherwise leaves it. */
void edit_bundle(const char *bundle, const char *next_runtime);
