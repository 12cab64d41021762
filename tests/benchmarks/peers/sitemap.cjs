// Each page is gzipped in one call: piping it URL by URL is many times slower.
const fs = require("node:fs");
const readline = require("node:readline");
const zlib = require("node:zlib");
const { SitemapStream, streamToPromise } = require("sitemap");

async function main(input, folder) {
  let count = 0;
  let page, xml;
  async function finish() {
    page.end();
    fs.writeFileSync(`${folder}/sitemap-${count}.xml.gz`, zlib.gzipSync(await xml));
    page = undefined;
  }
  for await (const line of readline.createInterface({ input: fs.createReadStream(input) })) {
    if (!page) {
      page = new SitemapStream({ hostname: "https://example.com" });
      xml = streamToPromise(page);
    }
    const row = JSON.parse(line);
    page.write({ url: row.loc, lastmod: row.lastmod });
    if (++count % 50000 === 0) await finish();
  }
  if (page) await finish();
  console.log(count);
}

main(process.argv[2], process.argv[3]);
