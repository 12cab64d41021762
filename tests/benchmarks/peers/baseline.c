/* A minimal compiled generator: find loc and lastmod, escape, and gzip at level 6.
 * It checks nothing, sorts nothing, and does not even undo JSON's escapes. */
#include <stdio.h>
#include <string.h>
#include <zlib.h>

static char line[1 << 16], xml[1 << 19];

static char *copy_value(char *out, const char *key) {
    const char *at = strstr(line, key);
    for (at = at ? at + strlen(key) : ""; *at && *at != '"'; at++) {
        if (*at == '&') out = stpcpy(out, "&amp;");
        else if (*at == '\'') out = stpcpy(out, "&apos;");
        else *out++ = *at;
    }
    return out;
}

static void end_page(gzFile page) {
    if (page) {
        gzputs(page, "</urlset>\n");
        gzclose(page);
    }
}

int main(int count, char **arguments) {
    gzFile rows = count == 3 ? gzopen(arguments[1], "rb") : NULL, page = NULL;
    if (!rows) return 2;
    gzbuffer(rows, 1 << 18);
    long urls = 0;
    for (; gzgets(rows, line, sizeof line); urls++) {
        if (urls % 50000 == 0) {
            end_page(page);
            snprintf(xml, sizeof xml, "%s/sitemap-%ld.xml.gz", arguments[2], urls / 50000);
            if (!(page = gzopen(xml, "wb6"))) return 3;
            gzbuffer(page, 1 << 18);
            gzputs(page, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                         "<urlset xmlns=\"http://www.sitemaps.org/schemas/sitemap/0.9\">\n");
        }
        char *out = copy_value(stpcpy(xml, "<url><loc>"), "\"loc\": \"");
        out = copy_value(stpcpy(out, "</loc><lastmod>"), "\"lastmod\": \"");
        gzwrite(page, xml, stpcpy(out, "</lastmod></url>\n") - xml);
    }
    end_page(page);
    printf("%ld\n", urls);
    return 0;
}
