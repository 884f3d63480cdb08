// Owned, unused and partly used arguments. Each object must die at the same point once a caller
// releases it, and a struct with a deinit must run it exactly once.

final class Tracer {
  let name: String
  init(_ name: String) { self.name = name }
  deinit { print("deinit", name) }
}

struct Pair {
  var first: Tracer
  var second: Tracer
}

struct Guard: ~Copyable {
  var first: Tracer
  var second: Tracer
  deinit { print("guard ends") }
}

struct Refused: Error {}

@inline(never) func show(_ tracer: Tracer) { print(tracer.name) }

@inline(never) func showFirst(_ pair: __owned Pair, _ unused: Tracer) { show(pair.first) }

@inline(never) func showBoth(_ a: __owned Tracer, _ b: __owned Tracer, fails: Bool) throws {
  show(a)
  if fails { throw Refused() }
  show(b)
}

@inline(never) func ignore<T>(_ value: __owned T) { print("ignored") }

@inline(never) func second(of pair: Pair) -> Tracer { pair.second }

@inline(never) func peek(_ guarded: borrowing Guard) { show(guarded.second) }

func main() {
  showFirst(Pair(first: Tracer("a"), second: Tracer("b")), Tracer("c"))
  for fails in [false, true] {
    do { try showBoth(Tracer("d"), Tracer("e"), fails: fails) } catch { print("caught") }
  }
  ignore(Tracer("f"))
  show(second(of: Pair(first: Tracer("g"), second: Tracer("h"))))
  let guarded = Guard(first: Tracer("i"), second: Tracer("j"))
  peek(guarded)
}

main()
