// Opens the example in a browser, waits until it has drawn, saves a picture and prints its status.
import { chromium } from "playwright-core";

const [executablePath, address, path] = process.argv.slice(2);
const browser = await chromium.launch({ executablePath, args: ["--enable-unsafe-swiftshader"] });
const page = await browser.newPage({ viewport: { width: 800, height: 600 } });
page.setDefaultTimeout(90_000);
page.on("pageerror", console.error);
await page.goto(address);
console.log(await page.getByText("ripples:").textContent());
await page.screenshot({ path });
await browser.close();
