package main

var checkHints = []hint{}
