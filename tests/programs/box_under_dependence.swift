// A non-escaping closure with a weak capture keeps its box, and once ownership is gone it depends
// on that box through a `mark_dependence`. The weak reference must last for as long as the
// closure, and a box that an escaping closure shares must stay on the heap.

final class Tracer {
  let name: String
  init(_ name: String) { self.name = name }
  deinit { print("deinit", name) }
}

@inline(never) func twice(_ body: () -> Void) {
  body()
  body()
}

@inline(never) func overwriteStack(_ depth: Int) -> Int {
  depth == 0 ? -1 : overwriteStack(depth - 1)
}

func weakCapture() {
  var strong: Tracer? = Tracer("watched")
  twice { [weak watched = strong] in
    print(watched?.name ?? "gone")
    strong = nil
  }
}

func sharedWithEscapingClosure(_ tracer: Tracer) -> () -> String {
  var later: () -> String = { "never set" }
  twice { [weak tracer] in
    later = { tracer?.name ?? "gone" }
  }
  return later
}

func main() {
  weakCapture()
  let tracer = Tracer("shared")
  let name = sharedWithEscapingClosure(tracer)
  print(overwriteStack(64), name(), tracer.name)
}

main()
