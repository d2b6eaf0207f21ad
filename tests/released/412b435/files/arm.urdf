<robot name="mine"><link name="link0"/></robot>
