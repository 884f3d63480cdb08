// Variables of three nested functions reach the innermost, so its clones are cloned again.
// Each object must die when its variable's scope ends, and the one that escapes must outlive it.

final class Tracer {
  let name: String
  init(_ name: String) { self.name = name }
  deinit { print("deinit", name) }
}

protocol Shape { var sides: Int { get } }
struct Square: Shape { var sides: Int { 4 } }
struct Triangle: Shape { var sides: Int { 3 } }

func nested() {
  var outer = Tracer("outer 0")
  func middle(_ round: Int) {
    var between = Tracer("between \(round)")
    func inner() {
      var innermost = 0
      func replace() {
        innermost += 1
        outer = Tracer("outer \(round)")
        between = Tracer(between.name + "'")
      }
      replace()
      print("replaced", innermost)
    }
    inner()
    print("leaving", between.name)
  }
  middle(1)
  middle(2)
  print("leaving", outer.name)
}

func opensExistential<T: Collection>(_ shapes: T) -> Int where T.Element == any Shape {
  var (rest, total) = (shapes.dropFirst(0), 0)
  func next() {
    if let shape = rest.popFirst() {
      total += shape.sides
      next()
    }
  }
  next()
  return total
}

@inlinable public func serialized() -> Int {
  var count = 0
  let bump = { count += 2 }
  bump()
  return count
}

func oneOfTwoEscapes() -> () -> String {
  var kept = Tracer("kept")
  var dropped = Tracer("dropped")
  func exchange() { swap(&kept, &dropped) }
  exchange()
  return { kept.name }
}

func main() {
  nested()
  print(opensExistential([Square(), Triangle()] as [any Shape]), serialized())
  let name = oneOfTwoEscapes()
  print("still", name())
}

main()
