// Package console_test drives the console of the real binary in a headless browser.
package console_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"rowrelay/testenv"
	"rowrelay/testenv/receiver"
	"rowrelay/testenv/relay"
)

var screenshots = flag.String("screenshots", "", "a folder for a picture of each step")

func TestMain(m *testing.M) { testenv.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// page is the console in headless Chromium.
type page struct {
	*testing.T
	ctx context.Context
}

func open(t *testing.T, node *relay.Node) page {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.NoSandbox, chromedp.WindowSize(1280, 800))
	ctx, quit := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(quit)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	_, err := chromedp.Run(ctx, chromedp.Navigate(node.Console(t)))
	must(t, err)
	return page{t, ctx}
}

func (p page) text(of string) string {
	text, err := chromedp.Run(p.ctx, chromedp.Evaluate[string](of+".innerText"))
	must(p.T, err)
	return text
}

func (p page) keys(keys string) {
	_, err := chromedp.Run(p.ctx, chromedp.KeyEvent(keys))
	must(p.T, err)
}

func has(text string, words ...string) error {
	for _, word := range words {
		if !strings.Contains(text, word) || strings.Contains(text, testenv.Password) {
			return fmt.Errorf("want %q and no password in: %s", word, text)
		}
	}
	return nil
}

func (p page) await(words ...string) {
	p.Helper()
	testenv.Eventually(p.T, func() error { return has(p.text("document.body"), words...) })
}

// press tabs to the control whose text has some words, and presses Enter.
func (p page) press(words string) {
	p.Helper()
	const focused = `(document.activeElement.matches("button, summary") ? document.activeElement : document.createElement("p"))`
	for tabs := 0; !strings.Contains(p.text(focused), words); tabs++ {
		p.keys(kb.Tab)
		if tabs > 100 {
			p.Fatalf("the keyboard doesn't reach %q", words)
		}
	}
	p.keys(kb.Enter)
}

func (p page) photograph(name string) {
	if *screenshots != "" {
		picture, err := chromedp.Run(p.ctx, chromedp.FullScreenshot(100))
		must(p.T, err)
		must(p.T, os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o644))
	}
}

func TestTheNodesLinkSignsIn(t *testing.T) {
	t.Parallel()
	node := relay.New(t)
	must(t, node.SetConfig(""))
	node.Start(t)
	p := open(t, node)
	p.await("No pipelines yet")
	if address := p.text("({innerText: location.href})"); address != "http://"+node.Addr+"/" {
		t.Errorf("the address bar shows %s", address)
	}
}

func TestConsoleByKeyboard(t *testing.T) {
	t.Parallel()
	source, err := testenv.Postgres(t).CreateDatabase("shop")
	must(t, err)
	target, endpoint := testenv.Postgres(t).NewDatabase(t), receiver.New(t)
	source.Exec(t, "CREATE TABLE orders (id int PRIMARY KEY, state varchar(80), total int); "+
		"ALTER TABLE orders REPLICA IDENTITY FULL; INSERT INTO orders VALUES (1, 'new', 10)")
	target.Exec(t, "CREATE TABLE orders (id int PRIMARY KEY, state varchar(8), total int)")
	node := relay.New(t)
	node.Name = "shop"
	node.Env = append(node.Env, "ROWRELAY_TOKEN=sesame")
	node.SetMirror(source.URL(), target.URL(), endpoint.URL())
	node.Start(t)
	node.CatchUp(t)

	p := open(t, node)
	p.await("Sign in", "The node's token")
	p.keys("sesame" + kb.Enter)
	p.await("All targets are in step", "leader", "Slot holds")
	p.press("Pause")
	p.await("is paused")
	source.Exec(t, "INSERT INTO orders SELECT n, 'new', n FROM generate_series(2, 400) n; UPDATE orders SET state = 'paid' WHERE id = 1")
	p.press("Resume")
	node.CatchUp(t)
	p.await("All targets are in step")
	p.photograph("streaming")

	const script = "<script>document.body.remove()</script><img src=x>"
	source.Exec(t, "UPDATE orders SET state = '"+script+"' WHERE id = 1")
	p.await("Target postgres of shop is stopped", "longer than the column", "What to do:", "(id=1)")
	p.press("Recent changes")
	p.await("Operation", "insert public.orders (id=400)")
	p.press("update public.orders (id=1)")
	p.await("paid\t" + script)
	p.photograph("refused")
	p.press("Skip this change")
	p.await("will never get the update")
	p.press("Skip this change")
	p.await("All targets are in step", "a change was skipped")

	source.Exec(t, "UPDATE orders SET state = 'sent' WHERE id = 1")
	p.press("Resync")
	p.press("Resync")
	p.await("Resync: done.")
	node.CatchUp(t)
	must(t, target.Expect("SELECT state FROM orders WHERE id = 1", "sent"))
	node.Kill()
	p.await("This node doesn't answer")
}
