package main

import "time"

func wait(tries uint8) (d time.Duration) {
	if tries < 255 {
		d = time.Second
	}
	return d
}

func main() { print(wait(254).Milliseconds(), ",", wait(255).Milliseconds()) }
